"""Skeletons, clips and the geometry on them. Metres, seconds and radians; Y is up."""
