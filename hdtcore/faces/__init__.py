"""Faces: found by an HDT, then aligned by a tree of landmarks for each view."""
