"""CheckAndReserveStream: many requests in flight on one stream, answered in order."""

import weakref
from collections.abc import Iterable
from typing import TypeVar

from ._inquiry import Inquiry
from ._items import named_hashes
from ._pipe import Pipe
from ._runtime import run_blocking
from ._session import Session
from ._settings import Duration, lease_seconds
from ._types import Reservation

S = TypeVar("S", bound="_StreamBase")


class _StreamBase:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pipe = Pipe(session)
        weakref.finalize(self, self._pipe.close)

    def send(
        self,
        user: str,
        texts: Iterable[str] = (),
        *,
        hashes: Iterable[str] = (),
        namespace: str | None = None,
        window: Duration | None = None,
        lease: Duration | None = None,
        reservation_id: str | None = None,
        include_originals: bool = False,
    ) -> str:
        """Queues a `check_and_reserve` without blocking, and returns its reservation id.

        If the stream breaks, send the unanswered requests again with their ids.
        """
        inquiry = Inquiry(
            self._session.scope(user, namespace),
            named_hashes(texts, hashes),
            self._session.window_or_default(window),
            lease=None if lease is None else lease_seconds(lease),
            reservation_id=reservation_id,
            include_originals=include_originals,
        )
        self._pipe.send(inquiry)
        return inquiry.reservation_id

    def close(self) -> None:
        """Ends the stream, and releases what the requests that were not received were granted."""
        self._pipe.close()
        if self._session.runtime.blocks:
            run_blocking(self._pipe.wait_until_released())

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Stream(_StreamBase):
    """A stream of `Client`. Use it in a `with` block."""

    def receive(self) -> Reservation:
        """The answer to the oldest request. If the server refused it, this raises its error."""
        return run_blocking(self._pipe.receive())


class AsyncStream(_StreamBase):
    """A stream of `AsyncClient`. Use it in an `async with` block."""

    async def receive(self) -> Reservation:
        """The answer to the oldest request. If the server refused it, this raises its error."""
        return await self._pipe.receive()

    async def __aenter__(self) -> "AsyncStream":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
        await self._pipe.wait_until_released()
