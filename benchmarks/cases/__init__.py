"""What `make bench` times, a file per kind of work. Each has `cases()`."""
