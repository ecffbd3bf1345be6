"""Checking, repairing, rebuilding and copying, as loops over the indexes."""
