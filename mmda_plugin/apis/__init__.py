"""What programs and commands call: runs, protocols, inference, calibration and export."""
