"""Find earthquake-damaged roads in satellite imagery, street photos and dashcam video."""

__version__ = "0.1.0"
