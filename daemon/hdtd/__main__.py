"""`python -m hdtd`."""

from hdtd.cli import main

main()
