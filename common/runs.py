"""What a run of a test command reported."""

from msgspec import Struct

Suspicion = dict[str, dict[int, float]]  # by path and line, from 0 to 1


class Frame(Struct, frozen=True, array_like=True):
    path: str  # relative to the repository's root
    line: int
    function: str  # qualified where the runner knows it: `Class.method`


class Failure(Struct, frozen=True, omit_defaults=True):
    test: str
    error: str = ""  # the exception's type and message
    text: str = ""  # the runner's own report of this failure
    frames: tuple[Frame, ...] = ()  # the traceback inside the repository, outermost first
    reached: tuple[Frame, ...] = ()  # each function of the repository that the test entered, by first line, in order
