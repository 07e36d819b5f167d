"""`Lanes`: 32 floats that compiled code treats as one value.

Arithmetic and comparisons work lane by lane, and a plain number counts in every lane. LLVM maps
the type to whatever vector registers the processor has, so a kernel reads like its formula and
keeps its sums in registers, which the loop vectoriser does not achieve.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 32
OCTET = 8
"""The width of a narrower type for short rows, with only `load_octet`, `store` and arithmetic."""
QUAD = 4
"""The side of the square that `transpose` turns."""

Lanes = Any
Mask = Any
Pointer = Any

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)
_FUSE = ("contract",)
_CACHE_LINE = 64


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, vector: Any) -> None:
        super().__init__(name)
        self.vector = vector


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


LANES = _VectorType("Lanes", _VECTOR)
_MASK = _VectorType("Mask", ir.VectorType(ir.IntType(1), WIDTH))
_OCTET = _VectorType("Octet", ir.VectorType(_DOUBLE, OCTET))


def _unpack(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An argument as LLVM wants it: an array as a pointer to its data."""
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    return value


def shuffle(builder: Any, vector: Any, places: Iterable[int]) -> Any:
    picked = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(picked))(picked))


def broadcast(builder: Any, scalar: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), scalar, _INT32(0))
    return shuffle(builder, first, [0] * vector.count)


def _spread(builder: Any, value: Any, vector: Any = _VECTOR) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    if value.type != _DOUBLE:
        value = builder.sitofp(value, _DOUBLE)
    return broadcast(builder, value, vector)


def _lower(function: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    @lower_builtin(function, *kinds)  # type: ignore[untyped-decorator]
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        return emit(builder, *(_unpack(context, builder, *pair) for pair in pairs))


def _operator(function: Any, result: Any, emit: Callable[..., Any], operand: Any = LANES) -> None:
    """Teach Numba a binary operator between vectors, or between a vector and a number."""
    type_callable(function)(lambda _: lambda a, b: result if operand in (a, b) else None)

    def generate(builder: Any, *values: Any) -> Any:
        return emit(builder, *(_spread(builder, value, operand.vector) for value in values))

    for kinds in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        _lower(function, kinds, generate)


def primitive(result: Any, emit: Callable[..., Any]) -> Any:
    """A function that exists only in compiled code, as the instructions that `emit` builds."""

    def function(*arguments: Any) -> Any:
        raise TypeError("Lanes exist only in compiled code")

    def typer(a: Any, b: Any = None, c: Any = None, d: Any = None, e: Any = None) -> Any:
        return result

    type_callable(function)(lambda _: typer)
    _lower(function, (types.VarArg(types.Any),), emit)
    return function


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **flags)


def _math(name: str) -> Callable[..., Any]:
    return lambda builder, *values: call_llvm(
        builder, f"{name}.v{WIDTH}f64", _VECTOR, *(_spread(builder, value) for value in values)
    )


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=_FUSE)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        a, b = _spread(builder, a), _spread(builder, b)
        return builder.select(builder.fcmp_ordered(symbol, a, b), a, b)

    return emit


def run_at(builder: Any, memory: Any, block: Any, vector: Any = _VECTOR) -> Any:
    start = builder.gep(memory, [builder.mul(block, _INT64(vector.count))])
    return builder.bitcast(start, vector.as_pointer())


def _loader(kind: Any) -> Any:
    return primitive(kind, lambda ir_, m, at: ir_.load(run_at(ir_, m, at, kind.vector), align=8))


def _prefetch(builder: Any, memory: Any, size: Any) -> Any:
    start = builder.bitcast(memory, cgutils.voidptr_t)
    with cgutils.for_range_slice(builder, _INT64(0), size, _INT64(_CACHE_LINE)) as (at, _):
        for_reading = _INT32(0), _INT32(3), _INT32(1)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), builder.gep(start, [at]), *for_reading)
    return cgutils.voidptr_t(None)


def _store(builder: Any, memory: Any, block: Any, value: Any) -> Any:
    value = _spread(builder, value)
    builder.store(value, run_at(builder, memory, block, value.type), align=8)
    return cgutils.voidptr_t(None)


def _transpose(builder: Any, target: Any, *sources: Any) -> Any:
    quad = ir.VectorType(_DOUBLE, QUAD)
    a, b, c, d = (builder.load(run_at(builder, row, _INT64(0), quad), align=8) for row in sources)

    def mixed(one: Any, other: Any, *places: int) -> Any:
        return builder.shuffle_vector(one, other, ir.VectorType(_INT32, QUAD)(places))

    for odd in (0, 1):
        pairs = [mixed(*rows, odd, odd + 4, odd + 2, odd + 6) for rows in ((a, b), (c, d))]
        for half in (0, 2):
            column = run_at(builder, target, _INT64((half + odd) * WIDTH // QUAD), quad)
            builder.store(mixed(*pairs, half, half + 1, half + 4, half + 5), column, align=8)
    return cgutils.voidptr_t(None)


def _power_of_two(builder: Any, exponents: Any) -> Any:
    """Adding 2^52 leaves a whole number in the low bits, from where it moves to the exponent."""
    longs = ir.VectorType(_INT64, WIDTH)
    biased = builder.bitcast(builder.fadd(exponents, _VECTOR([2.0**52 + 1023] * WIDTH)), longs)
    return builder.bitcast(builder.shl(biased, longs([52] * WIDTH)), _VECTOR)


for _plain, _in_place, _name in (
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
):
    for _kind in (LANES, _OCTET):
        _operator(_plain, _kind, _arithmetic(_name), _kind)
        _operator(_in_place, _kind, _arithmetic(_name), _kind)
# Every comparison with NaN is false, `!=` included.
for _compare, _symbol in (
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
    (operator.ne, "!="),
):
    _operator(_compare, _MASK, _comparison(_symbol))
_operator(operator.pow, LANES, _math("pow"))
_operator(operator.and_, _MASK, lambda builder, a, b: builder.and_(a, b), _MASK)
_operator(operator.or_, _MASK, lambda builder, a, b: builder.or_(a, b), _MASK)

fill = primitive(LANES, _spread)
"""fill(number): the number in every lane."""
load = _loader(LANES)
"""load(memory, block): that run of 32 floats, from a pointer or a C-ordered float64 array."""
load_octet = _loader(_OCTET)
"""load_octet(memory, block): that run of 8 floats."""
prefetch = primitive(types.none, _prefetch)
"""prefetch(memory, bytes): starts to load what is read next, where the processor can't guess it."""
store = primitive(types.none, _store)
"""store(memory, block, lanes): the reverse of `load`."""
transpose = primitive(types.none, _transpose)
"""transpose(target, a, b, c, d): four floats from each pointer become four lanes of four runs."""
absolute = primitive(LANES, _math("fabs"))
sqrt = primitive(LANES, _math("sqrt"))
nearest_whole = primitive(LANES, _math("rint"))
power_of_two = primitive(LANES, _power_of_two)
"""power_of_two(lanes): for whole numbers from -1023, which gives 0, to 1023."""
larger = primitive(LANES, _extreme(">"))
smaller = primitive(LANES, _extreme("<"))
where = primitive(LANES, lambda ir_, m, a, b: ir_.select(m, _spread(ir_, a), _spread(ir_, b)))
"""where(mask, a, b): `a` in the lanes of the mask, and `b` in the others."""
bits = primitive(types.int64, lambda ir_, m: ir_.zext(ir_.bitcast(m, ir.IntType(WIDTH)), _INT64))
"""bits(mask): an integer whose bit i is set when lane i is."""
lowest_bit = primitive(
    types.int64, lambda ir_, n: call_llvm(ir_, "cttz.i64", _INT64, n, ir.IntType(1)(0))
)
"""lowest_bit(n): the position of the lowest set bit."""
total_of = primitive(
    types.float64,
    lambda ir_, lanes: call_llvm(
        ir_, f"vector.reduce.fadd.v{WIDTH}f64", _DOUBLE, _DOUBLE(0), lanes, fastmath=("reassoc",)
    ),
)
"""total_of(lanes): the sum of the lanes."""
least_of = primitive(
    types.float64,
    lambda ir_, lanes: call_llvm(
        ir_, f"vector.reduce.fmin.v{WIDTH}f64", _DOUBLE, lanes, fastmath=("nnan", "nsz")
    ),
)
"""least_of(lanes): the smallest of lanes that hold no NaN."""
pointer = primitive(types.CPointer(types.float64), lambda ir_, memory, at: ir_.gep(memory, [at]))
"""pointer(memory, offset): a pointer to that float. It does not keep an array alive."""
