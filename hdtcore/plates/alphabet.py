"""The characters that a plate's text may have."""

ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
MAX_CHARACTERS = 12
"""The longest text that is read: its digits in base 37 must fit an int64."""


def fold(text: str) -> str:
    """Return the text with O as 0, since many plate fonts draw them alike."""
    return text.replace("O", "0")
