"""One small vector for each whole picture, which finds copies even of pictures that have no features."""
