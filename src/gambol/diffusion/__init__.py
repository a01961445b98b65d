"""Noising processes and samplers. They see a network only as a callable."""
