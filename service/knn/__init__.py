"""Classification by nearest neighbours, and the folds that cross-validate it."""
