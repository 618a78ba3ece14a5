"""The definitions, by brute force."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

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


def subsets(items):
    return (subset for size in range(1, len(items) + 1) for subset in combinations(items, size))


def itemsets(baskets, min_count, kind="all", max_length=None):
    counts = Counter(subset for basket in baskets for subset in subsets(sorted(set(basket))))
    frequent = {items: count for items, count in counts.items() if count >= min_count}
    covered = {
        subset
        for items, count in frequent.items()
        for subset in combinations(items, len(items) - 1)
        if kind == "maximal" or (kind == "closed" and frequent.get(subset) == count)
    }
    return {items: n for items, n in frequent.items() if items not in covered and len(items) <= (max_length or 99)}


def rules(baskets, min_count, confidence):
    frequent = itemsets(baskets, min_count)
    return {
        (left, tuple(item for item in items if item not in left))
        for items, count in frequent.items()
        for left in subsets(items)
        if left != items and Fraction(count, frequent[left]) >= Fraction(str(confidence))
    }
