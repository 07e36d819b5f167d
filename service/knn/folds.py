"""Stratified folds that depend on the rows' values and the seed, not on their order."""

import numpy as np

from service.core.arrays import Ints
from service.knn.vote import rank_classes


def split_folds(
    positions: Ints, classes: Ints, folds: int, rng: np.random.Generator
) -> list[tuple[Ints, Ints]]:
    """The (training, held-out) rows of each fold. `positions` are places in canonical order."""
    shuffled = rng.permutation(positions.max() + 1)[positions]
    fold_of = np.empty(len(positions), np.int64)
    # Rows with no class are dealt last, so that those with one spread evenly.
    order = np.lexsort((shuffled, rank_classes(positions, classes), classes < 0))
    fold_of[order] = np.arange(len(positions)) % folds
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(folds)
    ]


def draw_copies(positions: Ints, classes: Ints, rng: np.random.Generator) -> Ints:
    """For each row, the copy whose vote it reports: one at random with its values and its class.

    Copies go to different folds in input order, so their own votes would depend on that order.
    Reporting a random one's removes this, and keeps the expected accuracy. Keeping all copies in
    one fold would lower it, and drawing across classes would let a row vote on itself.
    """
    order = np.lexsort((rank_classes(positions, classes), positions))
    changes = (np.diff(positions[order]) != 0) | (np.diff(classes[order]) != 0)
    starts = np.flatnonzero(np.append(True, changes))
    counts = np.diff(starts, append=len(order))
    drawn = np.empty(len(order), np.int64)
    drawn[order] = np.repeat(order[starts + rng.integers(counts)], counts)
    return drawn
