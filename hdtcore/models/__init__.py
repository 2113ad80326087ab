"""The shipped models, and the file format of every model."""
