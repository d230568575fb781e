"""An adapter's options, and the environment variables behind them."""

import logging
import math
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from .. import Client

Scope = Literal["user", "session"]

_SECONDS_A_DAY = 86_400
_LONGEST_WINDOW_SECONDS = 10_000 * 365 * _SECONDS_A_DAY
_ON = ("", "1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")


@dataclass(frozen=True)
class Settings:
    """`window` is in seconds. None leaves it to the oracle."""

    window: float | None
    per_session: bool


@dataclass(frozen=True)
class Host:
    """A memory server, and the names under which its adapter works."""

    name: str
    namespace: str
    variable_prefix: str
    log: logging.Logger
    default_scope: Scope = "user"

    @property
    def requests_namespace(self) -> str:
        return f"{self.namespace}-requests"

    def adapter(
        self,
        client: Client | None = None,
        window: float | timedelta | None = None,
        scope: str | None = None,
    ) -> "Adapter | None":
        """None if the environment turns dedup off. A bad option or variable raises."""
        name, value = self._variable("ENABLED")
        if value not in _ON + _OFF:
            raise ValueError(f"{name} is {value!r}; it must be 1 or 0")
        if value in _OFF:
            self.log.warning("dedup-oracle: dedup is OFF, as %s says", name)
            return None
        if client is not None and not isinstance(client, Client):
            raise TypeError(f"client must be a dedup_oracle.Client, not {type(client).__name__}")
        settings = self.settings(window, scope)
        return Adapter(self, client or Client(), settings)

    def settings(
        self, window: float | timedelta | None = None, scope: str | None = None
    ) -> Settings:
        name, value = self._variable("SCOPE") if scope is None else ("scope", scope)
        scope = (value or self.default_scope) if scope is None else scope
        if scope not in ("user", "session"):
            raise ValueError(f"{name} is {scope!r}; it must be 'user' or 'session'")
        seconds = self._window_from_environment() if window is None else _seconds(window)
        return Settings(seconds, scope == "session")

    def log_unrecognised(self, version: str, cause: Exception) -> None:
        self.log.error(
            "dedup-oracle: dedup is OFF and duplicates WILL be stored, as %s %s is not "
            "recognised: %s",
            self.name,
            version,
            cause,
        )

    def _window_from_environment(self) -> float | None:
        name, days = self._variable("WINDOW_DAYS")
        if not days:
            return None
        try:
            return _seconds(float(days) * _SECONDS_A_DAY)
        except ValueError:
            raise ValueError(
                f"{name} is {days!r}; it must be a number of days, one second or more"
            ) from None

    def _variable(self, suffix: str) -> tuple[str, str]:
        name = self.variable_prefix + suffix
        return name, os.environ.get(name, "").strip().lower()


@dataclass(frozen=True)
class Adapter:
    """What one installation works with."""

    host: Host
    client: Client
    settings: Settings

    def log_on(self) -> None:
        self.host.log.info("dedup-oracle: dedup is on, with %r and %r", self.client, self.settings)


def _seconds(window: float | timedelta) -> float:
    length = window.total_seconds() if isinstance(window, timedelta) else window
    if isinstance(length, bool) or not isinstance(length, int | float):
        raise TypeError(f"window must be seconds or a timedelta, not {type(window).__name__}")
    if math.isnan(length) or length < 1:
        raise ValueError(f"window is {length:g} s; it must be at least 1 s")
    if length > _LONGEST_WINDOW_SECONDS:
        raise ValueError(f"window is {length:g} s; it must be at most 10,000 years")
    return length
