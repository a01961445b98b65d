"""Datasets, losses, the training loop and distillation."""
