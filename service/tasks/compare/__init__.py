"""Runs every algorithm under every metric, on one table or several, and says which fits.

A `study` is one dataset made ready: sampled, cut into folds, and fitted to each metric. The unit
of work is one metric on one fold (`trials`), whose algorithms share their distances and graphs;
units go to any core of any worker. `cells` averages the trials over the folds, `boundary` looks at
the rows between groups, and `verdict` ranks and recommends. `task` plans and joins them.
"""
