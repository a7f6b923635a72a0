from latency.stats import mean, median


def test_mean():
    assert mean([10, 20, 65, 5]) == 25


def test_mean_of_no_values():
    assert mean([]) == 0.0


def test_median():
    assert median([30, 10, 80]) == 30
    assert median([40, 10, 90, 25]) == 32.5


def test_median_of_no_values():
    assert median([]) == 0.0
