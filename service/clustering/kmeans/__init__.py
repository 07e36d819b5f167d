"""k-means: seeding, Lloyd's loop, and the ways to assign rows to centres."""
