"""Metrics and score files. Nothing is imported here, so that computing a metric does not load PyTorch."""
