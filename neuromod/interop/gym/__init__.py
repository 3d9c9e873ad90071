"""Gymnasium both ways: its environments as tasks, and our tasks as its environments."""
