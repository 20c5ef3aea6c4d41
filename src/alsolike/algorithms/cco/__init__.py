"""Correlated cross-occurrence: each item is linked to the events that best predict it."""
