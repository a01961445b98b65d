"""Machine-made captions, derived by rule from what a take does."""
