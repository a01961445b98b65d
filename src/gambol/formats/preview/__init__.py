"""Pictures, videos and web pages of a clip. None needs a display or a GPU."""
