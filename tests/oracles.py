"""The definitions, by brute force."""

import math
from fractions import Fraction

import numpy as np


def far_counts(points, d, probes=None):
    points = np.asarray(points, np.float64)
    probes = points if probes is None else probes
    counts = []
    for probe in probes:
        squared = np.zeros(len(points))
        for column, value in zip(points.T, probe, strict=True):
            squared += (column - value) ** 2
        counts.append(np.count_nonzero(squared > d * d))
    return np.array(counts)


def outliers(points, p, d):
    """Ids, counting from 1."""
    return (np.flatnonzero(far_counts(points, d) >= math.ceil(Fraction(str(p)) * len(points))) + 1).tolist()
