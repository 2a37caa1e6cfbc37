"""The model file, its runtimes and the shipped weights. Importing it does not import torch."""
