"""Everything that computes or stores. `service.worker` is the one way into computation."""
