"""Experiments: their files, sweeps, results and statistics."""
