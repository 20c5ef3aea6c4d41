"""Histories in, arrays out, and the scorer for those arrays."""
