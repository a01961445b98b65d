"""Metrics, evaluators, and checks of behaviour and physics."""
