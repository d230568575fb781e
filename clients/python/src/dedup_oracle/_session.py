"""One client's defaults and state, and the scope of one of its calls."""

import os
import random
from dataclasses import dataclass, field
from typing import Any

from grpc import StatusCode

from ._call import Call
from ._connection import Connection
from ._errors import OracleError
from ._health import Reporter
from ._queue import CallQueue
from ._runtime import Runtime
from ._settings import Duration, Endpoint, window_seconds
from ._text import require_text


@dataclass(frozen=True)
class ProcessState:
    """What must not cross a fork: sockets, threads, locks and the source of reservation ids."""

    connection: Connection
    queue: CallQueue
    reporter: Reporter
    # Seeded by the system. Asking the system for each id would give up the GIL on every call.
    ids: random.Random = field(default_factory=random.Random)

    def new_reservation_id(self) -> str:
        return self.ids.getrandbits(128).to_bytes(16, "big").hex()


@dataclass
class Session:
    endpoint: Endpoint
    runtime: Runtime
    namespace: str
    window: float | None
    timeout: float
    strict: bool
    # A parent's state stays here, since freeing it in a child would touch the parent's socket.
    _states: dict[int, ProcessState] = field(default_factory=dict)

    @property
    def state(self) -> ProcessState:
        # Checked on use, because some servers fork without running Python's fork hooks.
        pid = os.getpid()
        if pid not in self._states:
            connection, now = Connection(self.endpoint), self.runtime.now
            queue = CallQueue(connection, self.timeout, now)
            self._states.setdefault(pid, ProcessState(connection, queue, Reporter(now)))
        return self._states[pid]

    def scope(self, user: str, namespace: str | None) -> "Scope":
        namespace = self.namespace if namespace is None else require_text(namespace, "namespace")
        return Scope(self, require_text(user, "user"), namespace)

    def window_or_default(self, window: Duration | None) -> float | None:
        return self.window if window is None else window_seconds(window)


@dataclass(slots=True)
class Scope:
    """Whose items one call of the client is about. Its requests are made one after another."""

    session: Session
    user: str
    namespace: str
    last_call: Call | None = None

    def fields(self) -> dict[str, Any]:
        """The request's fields. Mending a surrogate here could merge two users, so it fails."""
        fields = {"user": self.user, "namespace": self.namespace}
        if self.user.isascii() and self.namespace.isascii():
            return fields
        for name, value in fields.items():
            try:
                value.encode()
            except UnicodeEncodeError:
                message = f"{name} has a lone surrogate; it must be valid Unicode"
                raise OracleError(
                    StatusCode.INVALID_ARGUMENT, message, "REQUEST_MALFORMED"
                ) from None
        return fields

    async def call(self, call: Call) -> Any:
        """Returns the reply."""
        self.last_call = call
        await self.session.state.queue.run(call, self.session.runtime)
        if call.error is not None:
            raise call.error
        return call.reply

    async def wait_for_last_call(self) -> None:
        """A cancelled caller leaves its request in flight, and an undo must not overtake it."""
        if self.last_call is not None and self.last_call.sent:
            await self.session.state.queue.wait(self.last_call, self.session.runtime)
