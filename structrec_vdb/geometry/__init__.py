"""Geometric verification: whether two pictures show one thing, and where."""
