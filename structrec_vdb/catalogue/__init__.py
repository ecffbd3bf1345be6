"""The stored collection, and the routines that keep its parts and histograms true to its pictures."""
