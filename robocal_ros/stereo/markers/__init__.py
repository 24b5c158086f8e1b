"""The steps of the marker segmenter: a coarse pass over the frame, then each candidate in full."""
