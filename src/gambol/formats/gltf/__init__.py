"""glTF 2.0.

Documents stay plain JSON, so a character's extensions and materials pass through untouched;
the typed glTF libraries also take longer to import than we take to write a clip.
"""
