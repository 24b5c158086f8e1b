"""What the overhead and the mirror camera share: finding the lines of a field, and fitting any camera to them."""
