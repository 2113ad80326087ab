"""Training the plate model. Needs the `train` extra; nothing that runs a model imports this."""
