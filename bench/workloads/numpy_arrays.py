"""Clusters points with k-means: temporaries from a few bytes to tens of MiB."""

import numpy as np

CLUSTERS = 12

points = np.random.default_rng(0).normal(size=(40_000, 16))
centres = points[:CLUSTERS].copy()
for _ in range(38):
    nearest = ((points[:, None, :] - centres) ** 2).sum(axis=2).argmin(axis=1)
    centres = np.stack([points[nearest == cluster].mean(axis=0) for cluster in range(CLUSTERS)])
    spread = [np.abs(point - centres).max() for point in points[:1000]]
