"""From conditions and known values to features, and from those to a finished clip."""
