"""HTTP: the app, its routes and the command line. Nothing here computes."""
