"""The plugin's options and environment variables."""

import math
import os
from dataclasses import dataclass

from .._settings import Duration, seconds, window_seconds

MEMORIES_NAMESPACE = "memos"
REQUESTS_NAMESPACE = "memos-requests"

_SECONDS_A_DAY = 86_400
_ON = ("", "1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")


@dataclass(frozen=True)
class Settings:
    """`window` is in seconds. None leaves it to the oracle."""

    window: float | None
    per_session: bool


def is_enabled() -> bool:
    value = _variable("MOS_DEDUP_ENABLED")
    if value not in _ON + _OFF:
        raise ValueError(f"MOS_DEDUP_ENABLED is {value!r}; it must be 1 or 0")
    return value in _ON


def resolve_settings(window: Duration | None = None, scope: str | None = None) -> Settings:
    scope_name = "MOS_DEDUP_SCOPE" if scope is None else "scope"
    scope = (_variable(scope_name) or "user") if scope is None else scope
    if scope not in ("user", "session"):
        raise ValueError(f"{scope_name} is {scope!r}; it must be 'user' or 'session'")
    if window is None:
        return Settings(_window_from_environment(), scope == "session")
    return Settings(window_seconds(window), scope == "session")


def _window_from_environment() -> float | None:
    name = "MOS_DEDUP_WINDOW_DAYS"
    if not (days := _variable(name)):
        return None
    try:
        length = float(days) * _SECONDS_A_DAY
    except ValueError:
        length = math.nan
    if not 1 <= length < math.inf:
        raise ValueError(f"{name} is {days!r}; it must be a number of days, one second or more")
    return seconds(length, name)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
