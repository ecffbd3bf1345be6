"""Sources of pictures: folders, manifests, and the decoding of files."""
