"""Accuracy and cost, measured on labelled pictures."""
