"""Training the face model. The nets and the recipe need the `train` extra."""
