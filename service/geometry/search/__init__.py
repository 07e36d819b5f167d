"""Nearest neighbours under any metric."""
