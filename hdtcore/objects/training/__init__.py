"""Teaching an object. Only the learned dictionary needs the `train` extra."""
