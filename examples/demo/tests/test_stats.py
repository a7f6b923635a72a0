from latency.stats import mean, median


def test_mean():
    assert mean([10, 20, 60]) == 30


def test_median_of_an_odd_number_of_values():
    assert median([30, 10, 80]) == 30


def test_median_of_an_even_number_of_values():
    assert median([40, 10, 90, 25]) == 32.5
