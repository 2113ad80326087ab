"""Appearance: what turns pixels into the maps that the searches read."""
