"""The algorithms that merge clusters step by step."""
