"""One module for each command that does more than start the daemon."""
