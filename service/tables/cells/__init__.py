"""How people write a single cell: numbers, dates, gaps, yes and no."""
