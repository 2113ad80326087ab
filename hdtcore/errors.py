"""The library's errors. Each message names what was received and what was expected."""


class HdtError(Exception):
    """Base of every error that the library raises on purpose."""


class ParameterError(HdtError, ValueError):
    """An argument has the wrong shape, type or value."""


class ModelError(HdtError):
    """A model is unknown, damaged or of a format that this version cannot read."""


class DataError(HdtError):
    """A picture, a video or a file of labels cannot be used."""
