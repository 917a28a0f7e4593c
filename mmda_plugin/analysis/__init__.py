"""Figures, reports and the paper's diagnostics."""
