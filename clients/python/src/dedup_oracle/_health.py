"""Keeps failing open cheap (the breaker, and pauses) and visible (the reporter)."""

import logging
import random
import threading
from collections.abc import Callable
from datetime import timedelta

from grpc import StatusCode

from ._errors import OracleError

_OUTAGES = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED)
_FAILURES_TO_OPEN = 3
_OPEN_SECONDS = 5.0
_LOG_INTERVAL_SECONDS = 10.0

_log = logging.getLogger("dedup_oracle")
# The shared generator would be disturbed for a program that seeds it.
_random = random.SystemRandom()


def jittered(pause: float) -> float:
    return pause * _random.uniform(0.5, 1.0)


def is_outage(error: OracleError | None) -> bool:
    """Any other error is an answer, which shows that the server is there."""
    return error is not None and error.code in _OUTAGES


class Breaker:
    """Refuses calls during an outage, but for one probe now and then. Its owner locks it."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._failures = 0
        self._next_probe = 0.0
        self._cause = ""

    def admit(self) -> None:
        if self._failures < _FAILURES_TO_OPEN:
            return
        if self._now() < self._next_probe:
            raise self.refusal()
        # Moving the time, not setting a flag, lets a cancelled probe be followed by another.
        self._next_probe = self._now() + _OPEN_SECONDS

    def refusal(self) -> OracleError:
        message = f"not sent, as the last calls failed with {self._cause}"
        return OracleError(StatusCode.UNAVAILABLE, message, "CIRCUIT_OPEN")

    def record_answer(self) -> None:
        self._failures = 0

    def record_outage(self, cause: object) -> bool:
        """Returns whether the breaker is now open."""
        self._failures += 1
        self._next_probe = self._now() + _OPEN_SECONDS
        self._cause = str(cause)
        return self._failures >= _FAILURES_TO_OPEN


class Reporter:
    """Counts fail-open calls, and logs each topic at a bounded rate."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.fail_open_count = 0
        self._now = now
        self._lock = threading.Lock()
        self._quiet_until: dict[str, float] = {}
        self._held_back: dict[str, int] = {}
        self._warned_of_window = False

    def fail_open(self, consequence: str, cause: object, *, count: bool = True) -> None:
        with self._lock:
            self.fail_open_count += count
        self.warn("failing open", f"{consequence}: {cause}")

    def warn(self, topic: str, detail: str) -> None:
        """`topic` must be a constant, which bounds the tables."""
        with self._lock:
            now = self._now()
            if now < self._quiet_until.get(topic, now):
                self._held_back[topic] = self._held_back.get(topic, 0) + 1
                return
            self._quiet_until[topic] = now + _LOG_INTERVAL_SECONDS
            held_back = self._held_back.pop(topic, 0)
        suffix = f" ({held_back} more held back since the last line)" if held_back else ""
        _log.warning("dedup-oracle: %s, %s%s", topic, detail, suffix)

    def window_cut(self, applied: timedelta) -> None:
        with self._lock:
            warned, self._warned_of_window = self._warned_of_window, True
        if not warned:
            _log.warning(
                "dedup-oracle: the server cut the window to its own, %d s", applied.total_seconds()
            )
