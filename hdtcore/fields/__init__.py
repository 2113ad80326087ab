"""Gibbs random fields on a grid of pixels (Flach and Franc, 11.C).

Maps are (labels, rows, columns), and offsets are (down, right). An edge that would leave the grid
does not exist.
"""
