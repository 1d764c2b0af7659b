"""The time that a run has taken."""

from __future__ import annotations

import time


class Clock:
    """Goes by whichever clock has moved further.

    The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
    """

    def __init__(self) -> None:
        self._wall_start = time.time()
        self._monotonic_start = time.monotonic()

    def elapsed(self) -> float:
        return max(time.time() - self._wall_start, time.monotonic() - self._monotonic_start)
