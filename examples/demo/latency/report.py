"""The one-line report."""

from latency.stats import mean, median


def report(samples_ms):
    """Describe a list of response times in milliseconds."""
    if not samples_ms:
        return "no requests"
    return f"{len(samples_ms)} requests, mean {mean(samples_ms):.1f} ms, median {median(samples_ms):.1f} ms"
