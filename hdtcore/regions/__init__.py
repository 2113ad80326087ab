"""Regions of a scene: a Gibbs field gives every pixel a class, such as road, pavement or car."""
