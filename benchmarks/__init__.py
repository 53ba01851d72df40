"""Speed as ratios to peers, measured in one run on one thread."""

import os

# These must be settled before NumPy loads. The last two, where a machine sets them, would slow a NumPy peer.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
