"""Averages of a list of samples."""


def mean(values):
    """Return the arithmetic mean of a list of numbers."""
    return sum(values) / len(values)


def median(values):
    """Return the median of a list of numbers."""
    if not values:
        return 0.0
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2
