"""Cores, threads and worker processes."""
