"""Gaussian rows, of which the first 20 are outliers."""

import numpy as np

IS_OUTLIER = np.arange(400) < 20
ROWS = np.random.default_rng(0).normal(size=(400, 4))
ROWS[IS_OUTLIER] += 6 * np.sign(ROWS[IS_OUTLIER])
