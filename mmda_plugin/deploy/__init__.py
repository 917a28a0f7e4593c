"""Calibrating and exporting a checkpoint."""
