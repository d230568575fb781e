"""`filter`, which records the items that it keeps. Both forms return the places to keep."""

from . import _call, _calls
from ._call import Call
from ._errors import OracleError
from ._health import jittered
from ._inquiry import KNOWN_VERDICTS, Answer, Inquiry, release_quietly
from ._items import MAX_ITEMS, first_places, require_one_each
from ._proto import dedup_pb2 as pb
from ._session import Scope
from ._settings import MAX_LEASE_SECONDS
from ._types import CommitOutcome, Verdict

_SHORTEST_LEASE_SECONDS = 5.0
_FIRST_PAUSE_SECONDS = 0.005


async def filter_or_fail_open(scope: Scope, hashes: list[str], window: float | None) -> list[int]:
    """Nearly every call fits one request, and is spared the cost of an Inquiry."""
    if len(hashes) > MAX_ITEMS:
        return await _filter_in_parts(scope, hashes, window)
    state = scope.session.state
    try:
        request = pb.CheckAndReserveRequest(**scope.fields())
    except OracleError as error:
        return _fail_open(scope, hashes, {}, error)
    request.digests = bytes.fromhex("".join(hashes))
    request.reservation_id = state.new_reservation_id()
    if window is not None:
        request.window.CopyFrom(_calls.duration(window))
    call = Call(_call.RESERVE, request, len(hashes))
    try:
        reply = await scope.call(call)
        keep, verdicts = reply.keep[:], reply.verdicts[:]
        require_one_each(hashes, keep, verdicts)
    except OracleError as error:
        return _fail_open(scope, hashes, {}, error)
    except BaseException as error:
        if call.may_have_applied and not isinstance(error, GeneratorExit):
            await scope.session.runtime.shield(
                release_quietly(scope, hashes, request.reservation_id)
            )
        raise
    if window is not None and reply.HasField("applied_window"):
        state.reporter.window_cut(reply.applied_window.ToTimedelta())
    return [
        place for place, kept in enumerate(keep) if kept or verdicts[place] not in KNOWN_VERDICTS
    ]


async def _filter_in_parts(scope: Scope, hashes: list[str], window: float | None) -> list[int]:
    inquiry = Inquiry(scope, hashes, window)
    error = await inquiry.reserve_or_undo(strict=False)
    answers = inquiry.answers()
    if error is None:
        return [place for place in range(len(hashes)) if answers[place].keep]
    return _fail_open(scope, hashes, answers, error)


def _fail_open(
    scope: Scope, hashes: list[str], answers: dict[int, Answer], error: OracleError
) -> list[int]:
    scope.session.state.reporter.fail_open("keeping items unchecked", error)
    return [
        place
        for place, first in enumerate(first_places(hashes))
        if (answers[place].keep if place in answers else place == first)
    ]


async def filter_strictly(scope: Scope, hashes: list[str], window: float | None) -> list[int]:
    """Holds the items and then commits them, so a call that raises leaves no record."""
    session, runtime = scope.session, scope.session.runtime
    lease = min(max(_SHORTEST_LEASE_SECONDS, 4 * session.timeout), MAX_LEASE_SECONDS)
    reservation_id = session.state.new_reservation_id()
    kept: list[int] = []
    granted: list[str] = []
    # Timed from before the request, since a starved client may read the reply long after the grant.
    lapses_at = runtime.now() + lease

    async def reserve(places: list[int]) -> list[int]:
        """Returns the places that other writers hold."""
        asked = [hashes[place] for place in places]
        inquiry = Inquiry(scope, asked, window, lease=lease, reservation_id=reservation_id)
        try:
            await inquiry.reserve()
        finally:
            granted.extend(inquiry.maybe_granted())
        pending = []
        for index, answer in inquiry.answers().items():
            if answer.keep:
                kept.append(places[index])
            elif answer.verdict is Verdict.PENDING:
                pending.append(places[index])
        return pending

    try:
        pending = await reserve(list(range(len(hashes))))
        deadline = runtime.now() + session.timeout
        pause = _FIRST_PAUSE_SECONDS
        while pending and (left := deadline - runtime.now()) > 0:
            await runtime.sleep(min(jittered(pause), left))
            pause *= 2
            pending = await reserve(pending)
    except BaseException as error:
        if granted and not isinstance(error, GeneratorExit):
            await runtime.shield(release_quietly(scope, granted, reservation_id))
        raise
    if granted:
        await _commit(scope, granted, reservation_id, lapses_at)
    return sorted(kept + pending)


async def _commit(scope: Scope, hashes: list[str], reservation_id: str, lapses_at: float) -> None:
    try:
        outcomes = await _calls.commit(scope, hashes, reservation_id, [])
    except OracleError as error:
        # The commit may have applied, so the caller must get the items.
        scope.session.state.reporter.fail_open("keeping items that may be unrecorded", error)
    except BaseException as error:
        if not isinstance(error, GeneratorExit):
            await scope.session.runtime.shield(_forget(scope, hashes))
        raise
    else:
        lost = outcomes.count(CommitOutcome.EXPIRED) + outcomes.count(CommitOutcome.LOST)
        # Items are also absent after a Forget and in off mode, which are no cause for alarm.
        if lost and scope.session.runtime.now() >= lapses_at:
            detail = f"it ran out on {lost} items before their commit, so they may be stored again"
            scope.session.state.reporter.warn("lease lost", detail)


async def _forget(scope: Scope, hashes: list[str]) -> None:
    await scope.wait_for_last_call()
    try:
        await _calls.forget(scope, hashes, [], urgent=True)
    except OracleError as error:
        detail = f"{len(hashes)} items of a cancelled call may stay recorded: {error}"
        scope.session.state.reporter.warn("forget failed", detail)
