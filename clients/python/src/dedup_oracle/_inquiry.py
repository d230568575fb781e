"""Asks for verdicts: Check and CheckAndReserve, for batches of any size."""

from collections.abc import Sequence
from datetime import timedelta, timezone
from typing import Any, NamedTuple

from . import _call, _calls
from ._call import Call
from ._errors import OracleError, malformed_reply
from ._items import MAX_ITEMS, MAX_ITEMS_WITH_ORIGINALS, Split, item_fields, require_one_each
from ._proto import dedup_pb2 as pb
from ._session import Scope
from ._types import CheckResult, Original, Reservation, Verdict


class Answer(NamedTuple):
    keep: bool
    verdict: Verdict

    @property
    def granted(self) -> bool:
        """Shadow mode also keeps items that it has not granted."""
        return self.keep and self.verdict in (Verdict.NEW, Verdict.UNKNOWN)


KNOWN_VERDICTS = frozenset(verdict.value for verdict in Verdict if verdict is not Verdict.UNKNOWN)

_UNKNOWN = Answer(True, Verdict.UNKNOWN)
_ANSWERS = {
    (keep, verdict.value): Answer(keep, verdict)
    for keep in (False, True)
    for verdict in Verdict
    if verdict.value in KNOWN_VERDICTS
}


class Inquiry:
    """One batch's requests, and the answers that have come so far."""

    def __init__(
        self,
        scope: Scope,
        hashes: list[str],
        window: float | None,
        *,
        lease: float | None = None,
        reservation_id: str | None = None,
        include_originals: bool = False,
    ) -> None:
        self.scope = scope
        self.hashes = hashes
        self.reservation_id = reservation_id or scope.session.state.new_reservation_id()
        self.originals: dict[int, Original] = {}
        # The places that a request without an answer may have reserved.
        self.unsure: Sequence[int] = ()
        self._window = window
        self._lease = lease
        self._include_originals = include_originals
        self._split = Split(hashes, MAX_ITEMS_WITH_ORIGINALS if include_originals else MAX_ITEMS)
        self._answers: dict[int, Answer] = {}
        self._applied_window: timedelta | None = None

    @property
    def parts(self) -> Sequence[Sequence[int]]:
        return self._split.parts

    def answers(self) -> dict[int, Answer]:
        """By place. After a failure, some places have none."""
        return self._split.spread(self._answers)

    async def check(self) -> CheckResult:
        for part in self.parts:
            request = pb.CheckRequest(**self._fields(part))
            call = Call(_call.CHECK, request, len(part), len(part) * self._include_originals)
            self.absorb(part, await self.scope.call(call))
        return self._result()

    async def reserve(self) -> None:
        for part in self._split.parts:
            request = self.reserve_request(part)
            call = Call(_call.RESERVE, request, len(part), len(part) * self._include_originals)
            try:
                self.absorb(part, await self.scope.call(call))
            except BaseException:
                # A server that answers for no item has read none.
                if call.may_have_applied and (call.reply is None or call.reply.keep):
                    self.unsure = part
                raise

    async def reserve_or_undo(self, *, strict: bool) -> OracleError | None:
        """Returns the error to fail open on, if any.

        A caller who gets an exception writes nothing, so whatever was or may have been granted
        is released first. Otherwise their retry would be told DUPLICATE or PENDING.
        """
        try:
            await self.reserve()
        except BaseException as error:
            if isinstance(error, OracleError) and not strict:
                return error
            if not isinstance(error, GeneratorExit) and (hashes := self.maybe_granted()):
                undo = release_quietly(self.scope, hashes, self.reservation_id)
                await self.scope.session.runtime.shield(undo)
            raise
        return None

    def maybe_granted(self) -> list[str]:
        granted = [place for place, answer in self._answers.items() if answer.granted]
        return [self.hashes[place] for place in (*granted, *self.unsure)]

    def reserve_request(self, part: Sequence[int]) -> pb.CheckAndReserveRequest:
        fields = self._fields(part)
        if self._lease is not None:
            fields["lease"] = _calls.duration(self._lease)
        return pb.CheckAndReserveRequest(reservation_id=self.reservation_id, **fields)

    def absorb(
        self, part: Sequence[int], reply: pb.CheckResponse | pb.CheckAndReserveResponse
    ) -> None:
        keep, verdicts = reply.keep[:], reply.verdicts[:]
        require_one_each(part, keep, verdicts)
        for original in reply.originals if self._include_originals else ():
            if original.index >= len(part):
                raise malformed_reply(f"the reply has an original for item {original.index}")
            place = part[original.index]
            record_time = original.record_time.ToDatetime(timezone.utc)
            self.originals[place] = Original(place, record_time, original.receipt)
        for index, place in enumerate(part):
            self._answers[place] = _ANSWERS.get((keep[index], verdicts[index]), _UNKNOWN)
        if reply.HasField("applied_window"):
            self._applied_window = reply.applied_window.ToTimedelta()
            self.scope.session.state.reporter.window_cut(self._applied_window)

    def reservation(self) -> Reservation:
        return Reservation(**vars(self._result()), reservation_id=self.reservation_id)

    def _result(self) -> CheckResult:
        answers = [answer for _, answer in sorted(self.answers().items())]
        return CheckResult(
            keep=[answer.keep for answer in answers],
            verdicts=[answer.verdict for answer in answers],
            hashes=self.hashes,
            originals=[self.originals[place] for place in sorted(self.originals)],
            applied_window=self._applied_window,
        )

    def _fields(self, part: Sequence[int]) -> dict[str, Any]:
        hashes = self.hashes if self._split.is_whole else [self.hashes[place] for place in part]
        fields = self.scope.fields() | item_fields(hashes)
        if self._window is not None:
            fields["window"] = _calls.duration(self._window)
        if self._include_originals:
            fields["include_originals"] = True
        return fields


async def release_quietly(scope: Scope, hashes: list[str], reservation_id: str) -> None:
    """Frees the items of a call that has failed, whose own error matters more than this one's."""
    await scope.wait_for_last_call()
    try:
        await _calls.release(scope, hashes, reservation_id)
    except OracleError as error:
        detail = f"{len(hashes)} items of a failed call may stay reserved: {error}"
        scope.session.state.reporter.warn("release failed", detail)
