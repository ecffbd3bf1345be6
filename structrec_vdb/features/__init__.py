"""Pixels in; keypoints, descriptors and colours out."""
