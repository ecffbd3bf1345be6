"""Visual words: the quantization of descriptors, after Gorokhovatskyi et al."""
