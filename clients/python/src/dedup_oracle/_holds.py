"""Looks after the holds of one write: renews them, and commits or releases them once settled."""

from collections.abc import Awaitable, Callable, Iterable

from . import _calls
from ._batch import Ledger
from ._errors import OracleError
from ._items import MAX_RECEIPT_BYTES
from ._runtime import Step
from ._session import Scope
from ._text import utf8
from ._types import CommitOutcome

# How long a settled item waits for others to share its request.
_FLUSH_SECONDS = 0.25

# Given the reservation id, reserves further entries for the same Commit. Gives receipts by hash.
ReserveExtras = Callable[[str], Awaitable[dict[str, str]]]


class Holds:
    """`confirmed` is false if the reserve went unanswered, so that the holds may not exist."""

    def __init__(
        self,
        scope: Scope,
        reservation_id: str,
        lease: float,
        hashes: dict[int, str],
        ledger: Ledger,
        fail_open: Callable[[str, object], None],
        reserve_extras: ReserveExtras | None,
        confirmed: bool,
    ) -> None:
        self._session = session = scope.session
        self._scope = scope
        self._reservation_id = reservation_id
        self._lease = lease
        # By index in the batch. An item leaves once the server knows its fate.
        self._held = hashes
        self._ledger = ledger
        self._fail_open = fail_open
        self._reserve_extras = reserve_extras
        self._confirmed = confirmed
        self._renewed_at = self._renewal_tried_at = session.runtime.now()
        self._flush_failed = False
        self._stop: Step | None = None
        try:
            self._stop = session.runtime.repeat(min(_FLUSH_SECONDS, lease / 12), self._tend)
        except RuntimeError as error:
            # No thread can start, as in an atexit handler. The write must still run.
            session.state.reporter.warn("lease not renewed", str(error))

    async def finish(self) -> None:
        """Never raises an oracle's error: the write's own result matters more."""
        if self._stop is not None:
            await self._stop()
        if error := await self._flush():
            self._fail_open("a write's items could not be committed or released", error)

    async def _tend(self) -> None:
        now = self._session.runtime.now()
        renewal_due = now - self._renewal_tried_at >= self._lease / 3
        if renewal_due or not self._flush_failed:
            self._flush_failed = await self._flush() is not None
        if renewal_due:
            self._renewal_tried_at = now
            try:
                await self._renew()
                self._renewed_at = now
            except OracleError as error:
                self._session.state.reporter.warn("lease not renewed", str(error))

    async def _renew(self) -> None:
        settled = self._ledger.settled()
        # A written item whose commit has not got through needs its hold for the next try.
        wanted = [index for index in self._held if index not in settled or settled[index].written]
        if not wanted:
            return
        hashes = [self._held[index] for index in wanted]
        renewed = await _calls.renew(self._scope, hashes, self._reservation_id, self._lease)
        if gone := [index for index, held in zip(wanted, renewed, strict=True) if not held]:
            self._drop(gone)
            self._warn_if_lapsed(len(gone))

    async def _flush(self) -> OracleError | None:
        settled = {at: fate for at, fate in self._ledger.settled().items() if at in self._held}
        try:
            await self._commit({at: fate.receipt for at, fate in settled.items() if fate.written})
            await self._release([at for at, fate in settled.items() if not fate.written])
        except OracleError as error:
            return error
        return None

    async def _commit(self, receipts: dict[int, str]) -> None:
        if not receipts:
            return
        extras = await self._reserve_extras(self._reservation_id) if self._reserve_extras else {}
        outcomes = await _calls.commit(
            self._scope,
            [*(self._held[index] for index in receipts), *extras],
            self._reservation_id,
            [*map(self._fitting, receipts.values()), *extras.values()],
        )
        del outcomes[len(receipts) :]
        self._drop(receipts)
        if expired := outcomes.count(CommitOutcome.EXPIRED):
            self._warn_if_lapsed(expired)
        if self._confirmed and (lost := outcomes.count(CommitOutcome.LOST)):
            detail = f"another writer took {lost} items during the write, and may store them too"
            self._session.state.reporter.warn("lease lost", detail)

    async def _release(self, indexes: list[int]) -> None:
        if not indexes:
            return
        hashes = [self._held[index] for index in indexes]
        await _calls.release(self._scope, hashes, self._reservation_id)
        self._drop(indexes)

    def _drop(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            del self._held[index]

    def _warn_if_lapsed(self, absent: int) -> None:
        """Items are also absent after a Forget and in off mode, which are no cause for alarm."""
        if self._confirmed and self._session.runtime.now() - self._renewed_at >= self._lease:
            detail = f"it ran out on {absent} items during the write, so they may be stored again"
            self._session.state.reporter.warn("lease lost", detail)

    def _fitting(self, receipt: str) -> str:
        encoded = utf8(receipt)
        if len(encoded) <= MAX_RECEIPT_BYTES:
            return encoded.decode()
        detail = f"it has {len(encoded)} bytes and at most {MAX_RECEIPT_BYTES} are allowed"
        self._session.state.reporter.warn("receipt left out", detail)
        return ""
