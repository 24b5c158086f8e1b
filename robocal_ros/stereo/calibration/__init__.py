"""A rig from samples, boards or a wand, and the world's frame."""
