"""Decides how each numeric column is shaped and scaled: `scale`, `transform` and `shared_unit`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schemas.tables import Scale, Transform
from service.core.arrays import Flags, Floats
from service.numerics.scaling import fit_columns
from service.tables.features.shaping import Shape, rank_knots, rounding_noise
from service.tables.features.survey import Survey
from service.tables.population import Totals

AllRows = Callable[[list[Shape | None]], list[Totals]]
"""From each column's shape to its figures over a table that has only been sampled."""

# Columns share a unit when each covers this much of their common span. In a wide table a quarter
# of them may fall short, as the pixels at the edge of a picture do.
_COVERED, _WIDE, _EXCUSED = 1 / 3, 32, 0.25
# How far component scores may be from centred, uncorrelated and falling, as some of their rows are.
_SCORE_SLACK = 0.15


@dataclass(frozen=True)
class Preparation:
    """For the columns that were given, in their order."""

    shapes: dict[int, Shape]
    """Of the columns that need one."""
    means: Floats
    offsets: Floats
    divisors: Floats
    """0 for a constant column."""
    shared_unit: bool = False

    @staticmethod
    def fit(
        values: Floats,
        scale: Scale,
        given: dict[int, Transform],
        shared_unit: bool | None,
        amounts: Flags,
        totals: AllRows | None = None,
    ) -> "Preparation":
        """Only `amounts`, unlike dates and ranks, may get a logarithm that wasn't asked for.

        With `totals`, the values are a sample. It gives the shapes and quartiles, and all the rows
        give the means, deviations and extremes.
        """
        if totals:
            extremes = [(own.low, own.high) for own in totals([None] * values.shape[1])]
            values = np.vstack([values, np.transpose(extremes)])
        shapes = {at: Shape(noise=span) for at, span in rounding_noise(values).items()}
        values = _transformed(values, shapes)
        if scale != "auto" and not given:
            return _fit_plain(values, scale, shapes, totals)
        survey, transforms = Survey.of(values), dict(given)
        if scale == "auto":
            if shared_unit is None:
                shared_unit = set(given.values()) <= {"none"} and _share_a_unit(values, survey)
            if not shared_unit:
                for at in np.flatnonzero((survey.heavy > 0) & amounts).tolist():
                    transforms.setdefault(at, "log")
        curves = {
            at: Shape(knee=survey.knee[at])
            if kind == "log"
            else Shape(ranks=rank_knots(values[:, at]))
            for at, kind in transforms.items()
            if kind != "none" and at not in shapes
        }
        values, shapes = _transformed(values, curves), shapes | curves
        if scale != "auto":
            return _fit_plain(values, scale, shapes, totals)
        return _fit_auto(Survey.of(values) if curves else survey, shapes, bool(shared_unit), totals)


def _transformed(values: Floats, shapes: dict[int, Shape]) -> Floats:
    values = values.copy() if shapes else values
    for at, shape in shapes.items():
        values[:, at] = shape.transformed(values[:, at])
    return values


def _fit_plain(
    values: Floats, scale: Scale, shapes: dict[int, Shape], totals: AllRows | None
) -> Preparation:
    means, offsets, divisors = fit_columns(values, scale)
    if totals:
        known, means, deviations, _, _ = _over_all_rows(totals, shapes, len(means))
        if scale == "standard":  # Of the column with its gaps filled by the mean.
            offsets, divisors = means, deviations * np.sqrt(known)
    return Preparation(shapes, means, offsets, divisors)


def _fit_auto(
    survey: Survey, shapes: dict[int, Shape], shared_unit: bool, totals: AllRows | None
) -> Preparation:
    floor, ceiling, shared = survey.floor, survey.ceiling, shared_unit & (survey.distinct > 2)
    if shared.any():
        # A value that is usual in one column is not wild in another of the same unit.
        floor = np.where(shared, np.minimum(floor, survey.low[shared].min()), floor)
        ceiling = np.where(shared, np.maximum(ceiling, survey.high[shared].max()), ceiling)
    for at in np.flatnonzero(survey.wild > 0).tolist():
        limits = {"limits": (float(floor[at]), float(ceiling[at]))}
        shapes[at] = shapes.get(at, Shape()).model_copy(update=limits)
    known, means, deviations = survey.known, survey.mean, survey.deviation
    if totals:
        known, means, deviations, _, _ = _over_all_rows(totals, shapes, len(means))
    # Standardising a column that is mostly one value would put its few other rows far from all.
    divisors = np.maximum(deviations, survey.step)
    if shared.any():
        largest = divisors[shared].max()
        divisors[shared] = largest * np.sqrt(np.square(divisors[shared] / largest).mean())
    # A column that is mostly gaps is mostly guesses once filled, so it counts for less.
    divisors /= np.where(known > 0, np.minimum(2 * known, 1), 1)
    return Preparation(shapes, means, means, divisors, shared_unit)


def _over_all_rows(totals: AllRows, shapes: dict[int, Shape], columns: int) -> Floats:
    """A line for each field of `Totals`."""
    return np.array(totals([shapes.get(at) for at in range(columns)])).T


def _share_a_unit(values: Floats, survey: Survey) -> bool:
    """Whether the columns, yes/no ones aside, lie on one scale or are principal components."""
    varied = np.flatnonzero(survey.distinct > 2)
    if len(varied) < 2 or survey.heavy[varied].mean() >= 0.5:
        return False
    low, high = survey.low[varied] / 2, survey.high[varied] / 2
    covered = np.sort((high - low) / (high.max() - low.min()))
    if covered[int(_EXCUSED * len(varied)) if len(varied) >= _WIDE else 0] >= _COVERED:
        return True
    mean, deviation = survey.mean[varied], survey.deviation[varied]
    centered = (np.abs(mean) < _SCORE_SLACK * deviation).all()
    falling = (deviation[1:] / (1 + _SCORE_SLACK) < deviation[:-1]).all()
    if len(varied) < 3 or not (centered and falling):
        return False
    scores = np.nan_to_num(values[:, varied].clip(2 * low, 2 * high) / deviation)
    return bool((np.abs((scores[:, 1:] * scores[:, :-1]).mean(axis=0)) < _SCORE_SLACK).all())
