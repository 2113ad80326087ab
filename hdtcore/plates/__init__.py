"""Number plates: an HDT finds their corners, and a tiling of templates reads them."""
