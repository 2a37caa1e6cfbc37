"""Training the models for street photos."""
