"""Reads a model that came from outside, and refuses it unless a fit could have made all of it."""

import io
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from schemas.operations.predict import PredictOptions
from schemas.tables import ReadOptions
from service.clustering.labellers import NOISE
from service.core.arrays import Flags
from service.core.context import Context
from service.core.errors import NearkinError
from service.core.phrases import quoted
from service.core.untrusted import UntrustedArrays, require
from service.explain.drift import CUTS
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.metrics.finite import check_finite
from service.metrics.projection import AXES, MEAN
from service.metrics.registry import build_metric
from service.tables.features.encoder import Encoder
from service.tables.raw_table import raw_table_of
from service.tables.size_limits import check_vectors
from service.tasks.model import Model, ModelSpec

# Cluster numbers index small tables, so a file must not be able to claim huge ones.
_HIGHEST_LABEL = 20_000_000


def read_model(spec: bytes, packed: bytes, context: Context) -> Model:
    try:
        model = Model(ModelSpec.model_validate_json(spec), _read_arrays(packed))
        _check(model, context)
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
        require(False, f"at {quoted('.'.join(map(str, fault['loc'])))}, {quoted(fault['msg'])}")
    except NearkinError:
        raise
    except Exception as error:  # Parts that contradict each other can fail in any way.
        require(False, f"its parts don't fit together ({type(error).__name__})")
    return model


def _read_arrays(packed: bytes) -> dict[str, NDArray[Any]]:
    with ZipFile(io.BytesIO(packed)) as archive:
        members = archive.infolist()
        plain = all(member.compress_type == ZIP_STORED for member in members)
        size = sum(member.file_size for member in members)
        require(plain and size <= len(packed), "its arrays are compressed or overlap")
        return {
            member.filename.removesuffix(".npy"): np.asarray(
                np.lib.format.read_array(archive.open(member), allow_pickle=False), order="C"
            )
            for member in members
        }


def _check(model: Model, context: Context) -> None:
    spec, arrays = model.spec, UntrustedArrays(model.arrays)
    require(spec.rows > 0, "it was fitted on no rows")
    require(spec.encoder.encoding == spec.metric.laws.encoding, "its metric takes other columns")
    _check_encoder(spec.encoder, context)
    layout = spec.encoder.layout
    if AXES in model.part("metric"):
        require(spec.metric.laws.encoding == "numeric", "its metric takes no components")
        columns = len(layout.names) + (spec.metric.metric == "cosine")
        arrays.under("metric").take(MEAN, (columns,))
        require(arrays.under("metric").take(AXES, (columns, None)).size, "it has no components")
    metric = build_metric(spec.metric, layout, model.part("metric"))
    metric.check_statistics(arrays.under("metric"))
    width = metric.prepare(np.zeros((1, len(metric.layout.names))), context).shape[1]
    gaps, state = metric.columns_with_gaps(width), arrays.under("labeller")
    match spec.kind, spec.labeller, spec.classes:
        case "clustering", "anchors", None:
            count = len(_take_rows(state, metric, gaps))
            state.take_ints("labels", count, NOISE, _HIGHEST_LABEL)
            state.take("reach", (1,), (count,), low=0, high=np.inf)
        case "clustering", "mixture", None:
            require(metric.laws.euclidean_space, "a mixture needs a Euclidean space")
            _take_mixture(state, width)
        case "classifier", "voters", [*classes]:
            _take_voters(state, len(_take_rows(state, metric, gaps)), len(classes), spec.used)
        case "index", "index", None:
            _check_index(spec, len(_take_rows(state, metric, gaps)))
        case _:
            require(False, f"no {spec.kind} model has the rule {quoted(spec.labeller)}")
    require(0 <= spec.first_unused <= _HIGHEST_LABEL, "its `first_unused` is out of range")
    # Models of release 0.1 lack these two.
    if model.part("baseline"):
        _take_baseline(arrays.under("baseline"), spec.encoder)
    if model.part("prototypes") and spec.kind == "clustering":
        _take_prototypes(arrays.under("prototypes"), metric, gaps)
    arrays.finish()


def _check_encoder(encoder: Encoder, context: Context) -> None:
    template = encoder.template
    count = len(template.features)
    require(0 < count == len(set(template.features)), "its features are missing or repeated")
    require({*template.features} <= {*template.names}, "a feature is not among its columns")
    by_feature = encoder.fills, encoder.offsets, encoder.divisors, encoder.weights
    lengths = {len(template.types), *map(len, by_feature), *map(len, encoder.donors)}
    require(lengths == {count}, "its preparation is for another number of features")
    require(min(encoder.weights) >= 0 < max(encoder.weights), "its weights are out of range")
    # The rest of the encoder is read only by Python, which a blank row takes through every step.
    blank = 0 if encoder.encoding == "distances" else None
    cells: dict[str, Any] = dict.fromkeys(template.features, blank)
    for name, form in template.vectors.items():
        check_vectors(1, form.length, 0 if form.sparse else None, context.limits)
        cells[name] = {"size": form.length, "indices": [], "values": []}
    raw = raw_table_of(list(cells), [[cell] for cell in cells.values()])
    lenient = encoder.model_copy(update={"missing": "impute"})
    values = lenient.encode(lenient.read(raw, ReadOptions(), context), context)
    require(values.shape == (1, len(encoder.layout.names)), "its preparation has another width")


def _take_rows(arrays: UntrustedArrays, metric: Metric, gaps: Flags) -> Rows:
    """The arrays named `rows*`, in any of the forms of `Rows.arrays`."""
    width, parts = len(gaps), {}
    if "rows.width" in arrays:
        require(metric.laws.euclidean_space, "its metric takes only float64 rows")
        parts[".width"] = arrays.take_ints("rows.width", 1, width, width)
    if not parts:  # Dense float64; the other forms are scaled float32 and sparse.
        values = arrays.take("rows", (None, width), gaps=True)
        require(not (np.isnan(values).any(axis=0) & ~gaps).any(), "its rows have stray gaps")
        if not metric.laws.coordinates:
            require(np.isin(values[:, 0], np.arange(width - 1)).all(), "a row has no position")
    elif "rows.scales" in arrays:
        values = arrays.take("rows", (None, width), (None, width - 1), dtypes=(np.float32,))
        parts[".scales"] = arrays.take("rows.scales", (len(values),), low=0, high=1e50)
    else:
        values, ints = arrays.take("rows", (None,)), (np.int32, np.int64)
        columns = arrays.take("rows.columns", (len(values),), dtypes=ints, low=0, high=width - 1)
        starts = arrays.take("rows.starts", (None,), dtypes=ints, low=0, high=len(values))
        whole = starts[0] == 0 and starts[-1] == len(values) and (np.diff(starts) >= 0).all()
        require(whole, "its sparse rows overlap")
        parts |= {".columns": columns, ".starts": starts}
    rows = Rows.from_arrays({"": values} | parts)
    require(rows.sparse is None or rows.sparse.has_canonical_format, "its sparse rows are unsorted")
    check_finite(values.reshape(1, -1), metric)
    return rows


def _check_index(spec: ModelSpec, rows: int) -> None:
    require(
        rows == spec.rows and (spec.ids is None or len(spec.ids) == rows), "it lacks rows or ids"
    )
    PredictOptions.model_validate(
        {name: spec.used.get(name) for name in ("k", "radius")}, strict=True
    )


def _take_mixture(state: UntrustedArrays, width: int) -> None:
    k = len(state.take_ints("labels", None, NOISE, _HIGHEST_LABEL))
    state.take("origin", (width,))
    columns = state.take("axes", (width,), (width, None)).shape[-1]
    require(k and columns, "its mixture is empty")
    state.take("means", (k, columns))
    state.take("whiteners", (k, columns, columns))
    state.take("log_peaks", (k,))


def _take_voters(state: UntrustedArrays, rows: int, names: int, used: dict[str, Any]) -> None:
    entries = len(state.take_ints("classes", None, 0, names - 1))
    voters = state.take("counts", (entries,), low=1, high=2**53).sum()
    starts = state.take_ints("starts", rows + 1, 0, entries)
    require(starts[0] == 0 and starts[-1] == entries, "its votes belong to no rows")
    require((np.diff(starts) > 0).all(), "a row has no vote")
    require(type(used.get("k")) is int and 1 <= used["k"] <= voters, "its `k` is out of range")
    require(used.get("vote") in ("uniform", "distance"), "its `vote` is unknown")


def _take_baseline(arrays: UntrustedArrays, encoder: Encoder) -> None:
    count = len(arrays.take_ints("features", None, 0, len(encoder.template.features) - 1))
    (rows,) = arrays.take_ints("counted", 1, 1, 2**24)
    arrays.take("cuts", (count, CUTS))
    arrays.take("hits", (count, CUTS + 1), dtypes=(np.int64,), low=0, high=rows)


def _take_prototypes(arrays: UntrustedArrays, metric: Metric, gaps: Flags) -> None:
    rows = len(_take_rows(arrays, metric, gaps))
    count = len(arrays.take_ints("labels", None, NOISE, _HIGHEST_LABEL))
    starts = arrays.take_ints("starts", count + 1, 0, rows)
    require(count and (np.diff(starts) > 0).all(), "a cluster has no prototype")
    arrays.take("sizes", (count,), low=1, high=2**53)
    arrays.take("reach", (1,), low=0)
    knots = arrays.take("knots", (None,))
    require(len(knots) and (np.diff(knots) > 0).all(), "its outlier scale does not rise")
    arrays.take("shares", knots.shape, low=0, high=1)
