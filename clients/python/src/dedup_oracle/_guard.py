"""Two steps around a write: reserve under a lease, write, commit."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from . import _calls
from ._batch import Batch, Ledger, Settlement
from ._errors import NotWritten, OracleError, StillPending
from ._health import jittered
from ._holds import Holds, ReserveExtras
from ._inquiry import Inquiry
from ._items import first_places
from ._session import Scope
from ._types import Outcome, Status, Verdict

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.025
_LONGEST_PAUSE_SECONDS = 1.0
_MAX_TAKEOVERS = 3


@dataclass
class Guard(Generic[T]):
    """One call of `guard`. It works in rounds, and an item is known by its place in `items`."""

    scope: Scope
    items: list[T]
    hashes: list[str]
    write: Callable[[Batch[T]], Awaitable[object]]
    exists: Callable[[T, str], bool | Awaitable[bool]] | None
    not_written: Callable[[Exception], bool] | None
    window: float | None
    lease: float
    wait: float
    strict: bool
    reserve_extras: ReserveExtras | None = None

    def __post_init__(self) -> None:
        self.session = self.scope.session
        self._reservation_id = self.session.state.new_reservation_id()
        self._firsts = first_places(self.hashes)
        self._outcomes: dict[int, Outcome[T]] = {}
        self._takeovers: Counter[int] = Counter()
        self._failed_open = False

    async def run(self) -> list[Outcome[T]]:
        runtime = self.session.runtime
        pending = await self._resolve(list(range(len(self.items))))
        # Nothing is held from here on, so two writers cannot wait for each other.
        deadline = runtime.now() + self.wait
        pause = _FIRST_PAUSE_SECONDS
        while pending and (left := deadline - runtime.now()) > 0:
            await runtime.sleep(min(jittered(pause), left))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
            pending = await self._resolve(pending)
        if pending:
            cause = f"another writer still holds {len(pending)} items after {self.wait:g} s"
            if self.strict:
                raise StillPending(cause)
            self._fail_open("writing without a hold", cause)
            await self._write(pending, held=set())
        return [self._outcome(place) for place in range(len(self.items))]

    async def _resolve(self, places: list[int]) -> list[int]:
        """Does all that needs no waiting, and returns the places that others hold."""
        pending: list[int] = []
        while places:
            held_by_others, duplicates = await self._reserve_and_write(places)
            pending += held_by_others
            places = await self._verify(duplicates)
        return sorted(pending)

    async def _reserve_and_write(self, places: list[int]) -> tuple[list[int], dict[int, str]]:
        """Returns the pending places, and the duplicates with their originals' receipts."""
        inquiry = Inquiry(
            self.scope,
            [self.hashes[place] for place in places],
            self.window,
            lease=self.lease,
            reservation_id=self._reservation_id,
            include_originals=True,
        )
        if error := await inquiry.reserve_or_undo(strict=self.strict):
            self._fail_open("writing unchecked", error)
        answers = inquiry.answers()
        kept: list[int] = []
        # What an unanswered request may have been granted is settled too, so that no hold stays.
        held = {places[index] for index in inquiry.unsure}
        pending: list[int] = []
        duplicates: dict[int, str] = {}
        for index, place in enumerate(places):
            answer = answers.get(index)
            is_first = self._firsts[place] == place
            if answer is not None and answer.keep:
                kept.append(place)
                if is_first and answer.granted:
                    held.add(place)
            elif not is_first:
                continue
            elif answer is not None and answer.verdict is Verdict.PENDING:
                pending.append(place)
            elif answer is not None and answer.verdict is Verdict.DUPLICATE:
                original = inquiry.originals.get(index)
                duplicates[place] = original.receipt if original else ""
            else:
                kept.append(place)
        await self._write(kept, held, confirmed=not inquiry.unsure)
        return pending, duplicates

    async def _verify(self, duplicates: dict[int, str]) -> list[int]:
        """Accepts the duplicates whose originals exist, and returns the places to reserve again."""
        dead: dict[int, str] = {}
        doubtful: list[int] = []
        for place, receipt in duplicates.items():
            exists = await self._original_exists(place, receipt)
            if exists:
                self._outcomes[place] = Outcome(self.items[place], Status.DUPLICATE, receipt)
            elif exists is None or self._takeovers[place] == _MAX_TAKEOVERS:
                doubtful.append(place)
            else:
                self._takeovers[place] += 1
                dead[place] = receipt
        if dead and not await self._forget(dead):
            doubtful, dead = sorted([*doubtful, *dead]), {}
        await self._write(doubtful, held=set())
        return list(dead)

    async def _original_exists(self, place: int, receipt: str) -> bool | None:
        """None if there is no telling."""
        if self.exists is None:
            return True
        if not receipt:
            return None
        try:
            return bool(await self.session.runtime.resolve(self.exists(self.items[place], receipt)))
        except Exception as error:
            if self.strict:
                raise
            # The error's own message may quote the item.
            self._fail_open("writing a possible duplicate", f"exists raised {type(error).__name__}")
            return None

    async def _forget(self, receipts: dict[int, str]) -> bool:
        hashes = [self.hashes[place] for place in receipts]
        try:
            await _calls.forget(self.scope, hashes, list(receipts.values()))
        except OracleError as error:
            if self.strict:
                raise
            self._fail_open("writing without a hold", error)
            return False
        return True

    async def _write(self, places: list[int], held: set[int], *, confirmed: bool = True) -> None:
        if not places:
            return
        runtime = self.session.runtime
        ledger = Ledger(len(places))
        batch = Batch((self.items[place] for place in places), places, ledger)
        holds = self._tend(places, held, ledger, confirmed) if held else None
        rest = None
        try:
            await self.write(batch)
            rest = Settlement(written=True)
        except Exception as error:
            if self._is_sure(error):
                rest = Settlement(written=False)
            raise
        finally:
            ledger.close(rest)
            if holds is not None:
                await runtime.shield(holds.finish())
        for index, (written, receipt) in ledger.settled().items():
            status = Status.WRITTEN if written else Status.NOT_WRITTEN
            self._outcomes[places[index]] = Outcome(self.items[places[index]], status, receipt)

    def _tend(self, places: list[int], held: set[int], ledger: Ledger, confirmed: bool) -> Holds:
        return Holds(
            self.scope,
            self._reservation_id,
            self.lease,
            {index: self.hashes[place] for index, place in enumerate(places) if place in held},
            ledger,
            self._fail_open,
            self.reserve_extras,
            confirmed,
        )

    def _is_sure(self, error: Exception) -> bool:
        if isinstance(error, NotWritten):
            return True
        try:
            return self.not_written is not None and bool(self.not_written(error))
        except Exception as failure:
            detail = f"taking the write's failure as unsure: {type(failure).__name__}"
            self.session.state.reporter.warn("not_written raised", detail)
            return False

    def _outcome(self, place: int) -> Outcome[T]:
        if place in self._outcomes:
            return self._outcomes[place]
        first = self._outcomes[self._firsts[place]]
        # A repeat of an item that was not stored is not stored either.
        status = Status.NOT_WRITTEN if first.status is Status.NOT_WRITTEN else Status.REPEATED
        return Outcome(self.items[place], status, first.receipt)

    def _fail_open(self, consequence: str, cause: object) -> None:
        self.session.state.reporter.fail_open(consequence, cause, count=not self._failed_open)
        self._failed_open = True
