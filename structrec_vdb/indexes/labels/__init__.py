"""The label of every picture, in a form that is quick to read whole."""
