"""Learned scoring: a small network weighs what the links say about each item on a shortlist."""
