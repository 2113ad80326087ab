"""How many examples are plenty, for each thing that teaching does otherwise with few.

The first two limits count the examples given. The others count those that are trained on, which
is fewer once some are held out: without validation examples, postures take 15 in all.
"""

TO_FIT = 12
"""To hold some out, and so to fit weights, thresholds, a calibration or a filter bank."""
TO_PREFER_A_BANK = 30
"""For the learned dictionary to be the command's default."""

TO_BLEND_MASKS = 4
"""For a blend of their masks to give a sharp prior on the outline."""
TO_SHOW_COATS = 6
"""To show what colours and light the object has. With fewer, some are invented."""
OF_ONE_POSTURE = 6
"""For a branch of an OR node. Hierarchies are rebuilt by this, so it binds saved models too."""
TO_SHOW_POSTURES = 2 * OF_ONE_POSTURE
"""To be split by posture, into OR nodes and the root's templates. Fewer are stretched instead."""
