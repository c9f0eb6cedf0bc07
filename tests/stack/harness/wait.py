"""Waiting for a condition, with a limit that a busy machine still meets."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PATIENCE = 90.0


def until(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Return the first truthy result of `probe`."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.1)
    return result


def until_equal(probe: Callable[[], object], expected: object, what: str, timeout: float = PATIENCE) -> None:
    """Wait for `probe` to return `expected`; a failure shows what it last returned."""
    deadline = time.monotonic() + timeout
    while (result := probe()) != expected:
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what} to be {expected!r}; it is {result!r}")
        time.sleep(0.2)
