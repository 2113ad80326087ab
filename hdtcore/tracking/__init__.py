"""Video: what changed, where to look next, and which results belong together."""
