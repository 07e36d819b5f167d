"""Plans a diagnosis, and finds each distance matrix's eigenvalues."""

import numpy as np

from schemas.operations.diagnose import DiagnoseOptions, DiagnoseResult, Diagnosis
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import distinct
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.tables.typing.roles import build_table
from service.tables.write import Values
from service.tasks.diagnose.contour import ContourGrid, grid_cost
from service.tasks.diagnose.gains import gains, gains_cost
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.sample import sample_rows
from service.tasks.space import FeatureSpace

# Eigenvalues take time with the cube of the rows.
_MOST_ROWS = 2500


def plan(inputs: Inputs, options: DiagnoseOptions, context: Context) -> Plan:
    table = build_table(inputs.data, options, context, matrix=options.matrix)
    first = "cosine" if table.is_vectors else "view"
    names = options.metrics or [first, "euclidean", *(["gower"] if table.is_mixed else [])]
    mapped = options.axes is not None or inputs.format in ("svg", "png")
    grid = ContourGrid.of(table, options) if mapped else None

    def run() -> Outcome:
        everyone = np.zeros(len(table), np.int64)
        rows, _ = sample_rows(table, everyone, _MOST_ROWS, options.matrix, context.rng())
        if len(rows) < len(table):
            context.warn("sampled", f"Eigenvalues and gains are of a sample of {len(rows):,} rows.")
        found = []
        for done, name in enumerate(names):
            stage = context.stage(done / len(names), (done + 1) / len(names))
            space = FeatureSpace.fit(table, options, options.metric(name), stage, standardize=False)
            values = _eigenvalues(space.metric, space.rows.take(rows), stage.stage(0, 0.5))
            radius = float(np.abs(values).max())
            rounding = radius * (len(values) * np.finfo(float).eps)
            diagnosis = Diagnosis(
                metric=name,
                spectral_radius=radius,
                positive_eigenvalues=int((values > rounding).sum()),
                negative_eigenvalues=int((values < -rounding).sum()),
                gains=gains(space, rows, stage.stage(0.5, 1)),
                contour=grid and grid.contour(space, stage.stage(1, 1)),
            )
            found.append(diagnosis)
        used = options.model_copy(update={"metrics": names, "scale": options.scale or "none"})
        result = DiagnoseResult(metrics=found, **common_fields(table, used, context))
        return Outcome(result, answer=_as_columns(found))

    count, width = min(len(table), _MOST_ROWS), sum(c.stored_width for c in table.features)
    each = Cost(
        2e-10 * count**3 + 1e-9 * count**2 * width + 1e-7 * len(table) * width,
        32 * count**2 + 40 * len(table) * width,
    )
    each += gains_cost(count, width) + (grid_cost(table) if grid else Cost())
    return Plan(Cost(len(names) * each.seconds, each.memory), run)


def _eigenvalues(metric: Metric, rows: Rows, context: Context) -> Floats:
    """Repeated rows add only zeros, which weighting the distinct ones leaves out."""
    points, _ = distinct(metric, rows)
    roots = np.sqrt(points.weights)
    return np.asarray(np.linalg.eigvalsh(points.matrix(context) * roots * roots[:, None]), float)


def _as_columns(found: list[Diagnosis]) -> dict[str, Values]:
    """A line per metric and column."""
    lines = [
        own.model_dump(exclude={"gains", "contour"}) | gain
        for own in found
        for gain in [*map(vars, own.gains or ())] or [dict.fromkeys(("column", "alpha", "beta"))]
    ]
    return {name: [line[name] for line in lines] for name in lines[0]}
