"""Consolidation and voting, after Yadav et al., "Feature Set Consolidation for Object Representation by Parts"."""
