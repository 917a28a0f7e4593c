"""What calibration learned, and turning a score into a verdict. Numbers and NumPy only."""
