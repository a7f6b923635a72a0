from latency.report import report


def test_report():
    assert report([10, 20, 60]) == "3 requests, mean 30.0 ms, median 20.0 ms"


def test_report_without_samples():
    assert report([]) == "no requests"
