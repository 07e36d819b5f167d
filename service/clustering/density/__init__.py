"""The algorithms that follow where rows are crowded: DBSCAN, HDBSCAN and mean shift."""
