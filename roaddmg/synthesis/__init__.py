"""Synthetic damage: masks, painters and screening."""
