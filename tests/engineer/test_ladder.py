from hypothesis import given, settings
from hypothesis import strategies as st

from engineer.ladder import Ladder, Try


def climb(ladder, states):
    """The rungs taken while attempts end in these states, up to an impasse."""
    tries = []
    for state in states:
        tries.append(Try(ladder.next_rung(tries), state, False))
        if ladder.impasse(tries):
            break
    return [each.rung for each in tries]


def test_new_failures_get_retries_then_a_fresh_context():
    assert climb(Ladder(8, False, False), "abcdefg") == ["first", "retry", "retry", "fresh", "retry", "retry", "sample"]


def test_a_repeated_state_climbs_to_the_stronger_model_before_the_impasse():
    assert climb(Ladder(20, False, True), "a" * 20) == ["first", "retry", "fresh", "stronger", "stronger", "stronger"]


def test_a_small_model_keeps_sampling_through_a_few_repeats():
    assert climb(Ladder(40, True, False), "aaaab") == ["first", *["sample"] * 4]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.sampled_from("abc"), min_size=200, max_size=200), st.booleans(), st.booleans())
def test_going_round_in_circles_always_ends(states, small, stronger):
    assert len(climb(Ladder(1000, small, stronger), states)) < 200
