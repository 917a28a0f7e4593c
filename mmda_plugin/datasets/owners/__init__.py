"""Converters from each owner's distribution to a data root."""
