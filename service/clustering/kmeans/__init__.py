"""k-means: `seeding`, the one loop in `lloyd`, and its `assignment` step or `elkan`'s."""
