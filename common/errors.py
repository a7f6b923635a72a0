"""Errors that end a command, each with its exit code."""


class QuartetError(Exception):
    """The work could not go on. The message says what happened, and the hint what to try."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class SetupError(QuartetError):
    """Usage, configuration or set-up is wrong."""

    exit_code = 2


class Unavailable(QuartetError):
    """The model or the bus cannot be reached."""

    exit_code = 3
