"""Copies ASCII text 32 bytes at a time."""

from typing import Any

from llvmlite import ir
from numba import types

from service.simd.lanes import broadcast, call_llvm, primitive

RUN = 32

_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)
_TEXT = ir.VectorType(_BYTE, RUN)


def _copy_run(builder: Any, target: Any, to: Any, source: Any, at: Any, stop: Any) -> Any:
    def run(memory: Any, offset: Any) -> Any:
        return builder.bitcast(builder.gep(memory, [offset]), _TEXT.as_pointer())

    text = builder.load(run(source, at), align=1)
    builder.store(text, run(target, to), align=1)
    found = builder.icmp_unsigned("==", text, broadcast(builder, builder.trunc(stop, _BYTE), _TEXT))
    place = call_llvm(builder, "cttz.i32", _INT32, builder.bitcast(found, _INT32), ir.IntType(1)(0))
    return builder.zext(place, ir.IntType(64))


copy_run = primitive(types.int64, _copy_run)
"""copy_run(target, to, source, at, stop): copy 32 bytes, and count those before the byte `stop`.
That is 32 if it isn't among them. Both arrays need 32 bytes to spare at their end."""
