"""Adapters for training and evaluation frameworks. Import the one that you need by its name."""
