"""The web page and the MMCP server."""
