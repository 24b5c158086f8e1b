"""Poses, lenses, the field and fits between them."""
