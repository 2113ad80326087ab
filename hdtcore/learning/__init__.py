"""Learners. They know a model only through the contract in `contract`."""
