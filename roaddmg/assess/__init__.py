"""Cleaning, grading, metrics and access."""
