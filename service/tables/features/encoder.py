"""From a typed table to the matrix that a metric measures, with statistics from `data` alone."""

from functools import cached_property, partial
from itertools import chain, repeat
from typing import Self

import numpy as np
from pydantic import Field

from schemas.base import Cell, Schema
from schemas.metrics import Encoding
from schemas.tables import ColumnType, EncodeOptions, ReadOptions, Scale, Transform
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.layout import FeatureKind, Layout
from service.core.phrases import counted, listed, quoted
from service.numerics.scaling import mode, rescale, to_unit_length
from service.tables.cells.spellings import truths
from service.tables.cells.vectors import Vectors
from service.tables.features.donors import choose_donors, fill_from_donors
from service.tables.features.preparation import Preparation
from service.tables.features.shaping import Shape
from service.tables.features.vectors import VectorScaling, encode_vectors, fit_vectors, spliced
from service.tables.raw_table import RawTable
from service.tables.size_limits import check_one_hot
from service.tables.table import CATEGORIES, Column, Table
from service.tables.typing.categories import match_levels, recode
from service.tables.typing.query import Template

_KINDS: dict[ColumnType, FeatureKind] = {kind: kind for kind in CATEGORIES}
# The encodings under which numbers are quantities, which can be transformed and scaled.
_MEASURED = ("numeric", "mixed")
_QUANTITIES = ("numeric", "date", "ordinal")
_NAMED_CELLS = 3
_ORDINARY = 1e100


class Encoder(Schema):
    """Every list has an entry for each feature column of the table."""

    template: Template
    encoding: Encoding
    scale: Scale
    missing: str
    fills: list[float]
    """What stands in for a gap: the mean, or the commonest code."""
    offsets: list[float]
    divisors: list[float]
    """0 for a constant column, which is mapped to 0."""
    weights: list[float]
    shapes: dict[str, Shape] = Field(default_factory=dict)
    """By name, for the columns that have one. The statistics above describe them once shaped."""
    shared_unit: bool = False
    donors: list[list[float | None]] = Field(default_factory=list)
    """Shaped rows of `data` from which gaps are filled. Without any, `fills` stand in."""
    float32: bool = False
    """Whether the encoded numbers are rounded to float32, as those of `data` were."""
    vector_scalings: dict[str, VectorScaling] = Field(default_factory=dict)
    """By name. In the lists above, a vector column stands as one column of zeros."""

    @classmethod
    def fit(
        cls, table: Table, options: EncodeOptions, encoding: Encoding, context: Context
    ) -> Self:
        features = table.features
        _refuse_unfit(table, options, encoding)
        scale = options.scale or "none"
        if scale != "none" and encoding not in _MEASURED:
            context.warn(
                "option_adjusted", f"This metric takes no scaling: {scale} was not applied."
            )
            scale = "none"
        template = Template.of(table)
        values, _ = _gather(template, table)
        measured = np.array([c.type in _QUANTITIES and encoding in _MEASURED for c in features])
        fills, offsets, divisors = np.repeat([[0.0], [0.0], [1.0]], len(features), axis=1)
        shapes, shared_unit, has_gaps = {}, False, bool(np.isnan(values.min()))
        given = _transforms(table, options, measured)
        if measured.any():
            numbers = [column for column, own in zip(features, measured, strict=True) if own]
            quantities, totals = values if measured.all() else values[:, measured], None
            if population := table.population:
                quantities = quantities[population.uniform]
                totals = partial(population.totals, table, [column.name for column in numbers])
            prepared = Preparation.fit(
                quantities,
                scale,
                {at: given[c.name] for at, c in enumerate(numbers) if c.name in given},
                options.shared_unit,
                np.array([column.type == "numeric" for column in numbers]),
                totals,
            )
            fills[measured], offsets[measured] = prepared.means, prepared.offsets
            divisors[measured], shared_unit = prepared.divisors, prepared.shared_unit
            shapes = {numbers[at].name: prepared.shapes[at] for at in sorted(prepared.shapes)}
        for at in np.flatnonzero(~measured & (encoding != "distances")):
            fills[at] = mode(values[:, at])
        encoder = cls(
            template=template,
            encoding=encoding,
            scale=scale,
            missing=options.missing,
            fills=fills.tolist(),
            offsets=offsets.tolist(),
            divisors=divisors.tolist(),
            weights=_weights(table, options),
            shapes=shapes,
            shared_unit=shared_unit,
            float32=values.dtype == np.float32 and encoding == "numeric" and not has_gaps,
            vector_scalings=fit_vectors(features, scale, context.limits),
        )
        encoder._check_size(len(table), context)
        fills_gaps = (scale, encoding, options.missing) == ("auto", "numeric", "auto")
        if fills_gaps and has_gaps:
            donors = choose_donors(np.ascontiguousarray(values, np.float64))
            encoder._shape(donors)
            listed_donors = np.ma.masked_invalid(donors + 0.0).tolist()
            encoder = encoder.model_copy(update={"donors": listed_donors})
        coded = [column.name for column in features if column.type == "nominal"]
        if coded and encoding == "numeric":
            context.warn(
                "one_hot",
                f"Categories were one-hot encoded as 0/1 columns: {listed(coded)}. "
                "metric=gower compares them directly.",
            )
        return encoder

    def read(
        self, raw: RawTable, options: ReadOptions, context: Context, *, features_only: bool = False
    ) -> Table:
        """Another table, typed as `data` was."""
        return self.template.read(
            raw, options, context, self.encoding == "distances", features_only
        )

    @property
    def transforms(self) -> dict[str, Transform]:
        """Of the columns that have one."""
        return {
            name: "log" if shape.ranks is None else "rank"
            for name, shape in self.shapes.items()
            if shape.knee is not None or shape.ranks is not None
        }

    def shaped(self, column: Column) -> Floats:
        """The column's values as they are measured, but for their scale and their gaps."""
        shape = self.shapes.get(column.name)
        return column.values if shape is None else shape.applied(column.values)

    @cached_property
    def layout(self) -> Layout:
        """Kept, since a sparse model's can have a million entries and each query needs it."""
        names, types = self.template.features, self.template.types
        kinds = [_KINDS.get(kind, "numeric") for kind in types]
        if self.encoding == "flags":
            kinds = ["asymmetric"] * len(kinds)
        forms = self.template.vectors
        widths = [
            forms[name].length if name in forms else width
            for name, width in zip(names, self._widths(), strict=True)
        ]
        weights = np.ones(len(names)) if self.encoding == "numeric" else np.array(self.weights)
        if self.encoding == "mixed":
            # Among columns of other types, a whole vector counts as one.
            weights /= widths
        return Layout(
            tuple(chain.from_iterable(map(repeat, names, widths))),
            tuple(chain.from_iterable(map(repeat, kinds, widths))),
            np.repeat(weights, widths),
        )

    def encode(self, table: Table, context: Context) -> Vectors:
        """A lone vector column keeps its storage, and is not copied unless it is scaled."""
        template, vectors = self.template, {}
        for at, name in enumerate(template.features if template.vectors else ()):
            if name in template.vectors:
                weight = self.weights[at] if self.encoding == "numeric" else 1
                scaling, column = self.vector_scalings.get(name), table.column(name)
                vectors[at] = encode_vectors(column, self.encoding, self.scale, scaling, weight)
        if template.types == ["vector"]:
            return vectors[0]
        values = self._encode_cells(table, context)
        return spliced(values, self._widths(), vectors) if vectors else values

    def plain_scaling(self, table: Table) -> tuple[Ints, Floats, Floats] | None:
        """The features' places, offsets and divisors, if this table needs no other encoding."""
        template, numbers = self.template, table.raw.numbers
        is_plain = self.encoding == "numeric" and set(template.types) == {"numeric"}
        is_plain &= not (
            self.shapes or self.float32 or self.scale == "l2" or {*self.weights} != {1}
        )
        if not (is_plain and numbers.dtype == np.float64 and numbers.flags.f_contiguous):
            return None
        places = np.array([table.positions[name] for name in template.features])
        if not all(np.may_share_memory(table.columns[at].values, numbers) for at in places):
            return None
        offsets, divisors = np.array(self.offsets), self._divisors()
        with np.errstate(all="ignore"):
            scaled = (table.raw.extremes[:, places] - offsets) / divisors
        # Gaps and huge values need the usual path, with its fills and its messages.
        return (places, offsets, divisors) if (np.abs(scaled) < _ORDINARY).all() else None

    def _divisors(self) -> Floats:
        """Infinity maps a constant column to 0."""
        return np.array([divisor or np.inf for divisor in self.divisors])

    def _encode_cells(self, table: Table, context: Context) -> Floats:
        self._check_size(len(table), context)
        template = self.template
        values, unseen = _gather(template, table)
        with np.errstate(over="ignore"):
            values = np.array(values, np.float32 if self.float32 else np.float64, order="C")
        if unseen:
            context.warn(
                "unseen_category",
                "Categories that the fitted rows lack differ equally from all the others: "
                + "; ".join(f"{listed(new, 3)} in {quoted(name)}" for name, new in unseen[:4])
                + ".",
            )
        if wild := self._shape(values):
            _warn_of_wild_cells(table, wild, context)
        if (gaps := np.isnan(values)).any():
            self._fill(values, gaps, table.skips_empty_rows, context)
        if self.encoding == "flags" and (odd := (values != 0) & (values != 1)).any():
            row, at = np.argwhere(odd)[0].tolist()
            raise _not_flags(table.column(template.features[at]), row)
        try:
            with np.errstate(over="raise"):
                self._scale(values)
                return self._expand(values) if self.encoding == "numeric" else values
        except FloatingPointError as error:
            raise UnusableError(
                "Some values are too large to measure once they are scaled and weighted. Use "
                "smaller `weights` or another `scale`, or remove the extreme rows."
            ) from error

    def _shape(self, values: Floats) -> dict[str, Floats]:
        """In place. Returns how far each cell was pulled in, for the columns where any was."""
        wild = {}
        for at, name in enumerate(self.template.features if self.shapes else ()):
            if shape := self.shapes.get(name):
                transformed = np.array(shape.transformed(values[:, at]))
                values[:, at] = limited = shape.limited(transformed)
                if (pulled := np.nan_to_num(np.abs(transformed / 2 - limited / 2))).any():
                    with np.errstate(over="ignore"):
                        wild[name] = pulled / (self.divisors[at] or 1)
        return wild

    @property
    def cell_width(self) -> int:
        """Of a row with its categories one-hot encoded. A vector counts as one cell."""
        return sum(self._widths())

    def _widths(self) -> list[int]:
        template = self.template
        if self.encoding != "numeric":
            return [1] * len(template.features)
        return [
            max(1, len(template.levels[name])) if kind == "nominal" else 1
            for name, kind in zip(template.features, template.types, strict=True)
        ]

    def _check_size(self, rows: int, context: Context) -> None:
        widths = self._widths()
        if (widest := max(widths)) > 1:
            name = self.template.features[widths.index(widest)]
            check_one_hot(rows, sum(widths), quoted(name), widest, context.limits)

    def _fill(self, values: Floats, gaps: Flags, skips_empty_rows: bool, context: Context) -> None:
        names = self.template.features
        if self.missing == "error" or self.encoding == "distances":
            row, at = divmod(int(gaps.argmax()), len(names))
            fix = "Fill it in, or send missing=impute"
            if self.encoding == "distances":
                fix = "A distance matrix needs a number in every cell"
            raise UnusableError(f"Row {row + 1:,}, column {quoted(names[at])} is missing. {fix}.")
        if self.missing == "impute" or self.encoding != "mixed":
            source = "with the column's mean or commonest value"
            if self.donors:
                source = "from the most similar rows"
                factors = self.weights / self._divisors()
                coded = np.array([kind in CATEGORIES for kind in self.template.types])
                fill_from_donors(values, np.array(self.donors, float), factors, coded, context)
            np.copyto(values, np.array(self.fills), where=np.isnan(values) if self.donors else gaps)
            if skips_empty_rows and not (gaps := gaps[~gaps.all(axis=1)]).any():
                return
            where = [names[at] for at in np.flatnonzero(gaps.any(axis=0))]
            count = int(gaps.sum())
            context.warn(
                "imputed",
                f"{count:,} missing {'cell was' if count == 1 else 'cells were'} filled "
                f"{source}, in {listed(where)}.",
            )

    def _scale(self, values: Floats) -> None:
        if self.scale == "l2":
            numeric = [kind not in CATEGORIES for kind in self.template.types]
            rows = values if all(numeric) else np.ascontiguousarray(values[:, numeric])
            to_unit_length(rows)
            if rows is not values:
                values[:, numeric] = rows
        elif self.scale != "none" and rescale(values, np.array(self.offsets), self._divisors()):
            raise FloatingPointError

    def _expand(self, values: Floats) -> Floats:
        """One-hot encode the categories, and apply the weights."""
        types, widths = self.template.types, self._widths()
        expanded = np.repeat(values, widths, axis=1) if max(widths) > 1 else values
        start = 0
        for at, (kind, width) in enumerate(zip(types, widths, strict=True)):
            if kind == "nominal":
                expanded[:, start : start + width] = values[:, at, None] == np.arange(width)
            elif kind in CATEGORIES:
                # Halfway is as far from one known value as from the other.
                expanded[values[:, at] < 0, start] = 0.5
            start += width
        if set(self.weights) != {1}:
            expanded *= np.repeat(self.weights, widths)
        return expanded


def _gather(template: Template, table: Table) -> tuple[Floats, list[tuple[str, list[Cell]]]]:
    """The features, perhaps uncopied, in the template's codes; and the categories it lacks."""
    positions = [table.positions[name] for name in template.features]
    values, unseen = table.values, []
    first, count = positions[0], len(positions)
    if positions == list(range(first, first + count)):
        values = values[:, first : first + count]
    else:
        values = values[:, positions]
    copied = False
    for at, name in enumerate(template.features if template.levels else ()):
        column = table.columns[positions[at]]
        if name not in template.levels or list(column.levels) == template.levels[name]:
            continue
        codes = recode(column.values, match_levels(column.levels, template.levels[name]))
        values, copied = values if copied else values.copy(), True
        values[:, at] = codes
        if len(new := np.unique(column.values[codes < 0])):
            unseen.append((name, [column.display(code) for code in new.tolist()]))
    return values, unseen


def _warn_of_wild_cells(table: Table, wild: dict[str, Floats], context: Context) -> None:
    """Names the wildest cell of each of the worst columns."""
    count = sum(np.count_nonzero(pulled) for pulled in wild.values())
    cells = []
    for name in sorted(wild, key=lambda name: -wild[name].max())[:_NAMED_CELLS]:
        column, row = table.column(name), int(wild[name].argmax())
        value = column.display(column.values[row])
        cells.append(f"row {row + 1:,}, column {quoted(name)} is {quoted(value)}")
    more = f"; and {count - len(cells):,} more" if count > len(cells) else ""
    context.warn(
        "outlier",
        f"{counted(int(count), 'cell')} far beyond the rest of a column counted as just beyond it: "
        f"{'; '.join(cells)}{more}. Check for a typing error or a code for a missing value.",
    )


def _transforms(table: Table, options: EncodeOptions, measured: Flags) -> dict[str, Transform]:
    given = {table.column(name).name: kind for name, kind in (options.transform or {}).items()}
    for column, own in zip(table.features, measured, strict=True):
        if not own and given.get(column.name, "none") != "none":
            raise UnusableError(
                f"Column {quoted(column.name)} is not measured as a quantity here, so it takes no "
                "`transform`. Drop it from `transform`, or change its type or the metric."
            )
    return given


def _weights(table: Table, options: EncodeOptions) -> list[float]:
    given = {table.column(name).name: weight for name, weight in (options.weights or {}).items()}
    weights = [given.get(column.name, 1.0) for column in table.features]
    if not any(weights):
        raise UnusableError("All `weights` are 0. Give at least one column a positive weight.")
    return weights


def _refuse_unfit(table: Table, options: EncodeOptions, encoding: Encoding) -> None:
    if not table.features:
        reasons = "; ".join(f"{quoted(c.name)}: {c.reason}" for c in table.columns[:6])
        raise UnusableError(
            f"No column is left to measure ({reasons}). Name the features in `columns`."
        )
    if encoding == "flags":
        for column in table.features:
            if (
                column.type not in ("numeric", "vector")
                and not (len(column.levels) == 2 and truths(column.levels) == [False, True])
                and column.type != "asymmetric"
            ):
                raise _not_flags(column, int(np.isnan(column.values).argmin()))
    if encoding == "distances":
        if options.weights:
            raise UnusableError("A distance matrix has no columns to weigh. Drop `weights`.")
        for column in table.columns:
            if column.role == "feature" and column.type != "numeric":
                raise UnusableError(
                    f"Column {quoted(column.name)} is {column.type}, but metric=precomputed needs "
                    "a matrix of numbers. Name it in `id` or `ignore`, or choose another metric."
                )


def _not_flags(column: Column, row: int) -> UnusableError:
    return UnusableError(
        f"metric=jaccard needs yes/no or 0/1 columns, but row {row + 1:,}, column "
        f"{quoted(column.name)} is {quoted(column.display(column.values[row]))}. Leave it out with "
        "`ignore`, or use metric=hamming or metric=gower."
    )
