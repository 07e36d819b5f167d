"""Stratified folds that depend on the rows' values and the seed, not on their order."""

import numpy as np

from service.arrays import Ints
from service.neighbors.vote import rank_classes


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
