"""Imagery, road files, Copernicus EMS products and metric frames."""
