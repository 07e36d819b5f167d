"""Each column gets a type and a role."""
