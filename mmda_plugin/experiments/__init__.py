"""Protocols, diagnostics and reports."""
