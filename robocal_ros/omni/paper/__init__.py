"""The calibration method of Heinemann, Streichert, Sehnke and Zell."""
