"""HTTP: the app, its routes and the command line. Nothing here computes.

A request passes `observe` (request id, log, metrics) and `auth` (key, or Host and Origin), and
reaches one of the `routes`. An operation's route only reads the bytes into a `Submission`; the
service parses it off the event loop. FastAPI therefore never sees the options, and `openapi`
describes them from the schemas. Every failure leaves through `problems`.
"""

from importlib.metadata import version

VERSION = version("nearkin")
