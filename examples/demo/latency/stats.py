"""Averages of a list of samples."""


def mean(values):
    """Return the arithmetic mean of a list of numbers."""
    return sum(values) / len(values)


def median(values):
    """Return the median of a list of numbers."""
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
