"""Tiles, augmentation, the training loops and export."""
