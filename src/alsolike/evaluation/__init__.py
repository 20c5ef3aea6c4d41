"""Measuring how well an engine ranks its own users' events: splits, metrics, baselines and the report."""
