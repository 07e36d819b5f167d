"""A file per resource. Routes stay thin: they read the request and hand it to the service."""
