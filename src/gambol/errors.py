"""The one exception that users are meant to see."""


class GambolError(ValueError):
    """Bad input or a missing resource; the message is one line that names the cause."""
