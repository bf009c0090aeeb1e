"""The demo tells only what it has checked."""

import time
from collections.abc import Callable

from remit.failures import CommandFailed

PATIENCE_SECONDS = 60


class DemoFailed(CommandFailed):
    def __init__(self, detail: str) -> None:
        super().__init__(f"The demo failed: {detail}", "The logs are in its data folder.")


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise DemoFailed(f"{what} should be {expected!r}, but is {found!r}.")


def expect_soon[T](what: str, read: Callable[[], T], expected: T) -> None:
    """Like `expect`, for what follows an event and so may take a moment."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    expect(what, found, expected)
