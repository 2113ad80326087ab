"""hdtd: the daemon and its command line. The vision is in `hdtcore`."""

import atexit
import gc
import os

# Processes give the parallelism. BLAS reads these when numpy loads, so they cannot wait.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

# At exit Python would search all of numba's objects for garbage, for a third of a short command.
atexit.register(gc.freeze)
