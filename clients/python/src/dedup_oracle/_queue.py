"""The queue that all unary calls of a client go through, with its retries and its breaker.

A blocking call that finds nothing ahead of it is sent on its caller's thread. Sender threads send
the rest, each time taking all that fits one request. They make blocking calls, so a busy or closed
event loop neither holds a request up nor makes the oracle look slow.
"""

import contextlib
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from grpc import StatusCode

from ._call import Call, Load, attempt
from ._connection import Connection
from ._errors import OracleError
from ._health import Breaker, is_outage, jittered
from ._runtime import Runtime, Waiter, wake

MAX_IN_FLIGHT = 2
# This many more may be in their retries, so that their pauses hold up no other call.
_MAX_RETRYING = 2
# Of each lane.
MAX_QUEUED = 10_000

_ATTEMPTS = 3
_FIRST_RETRY_SECONDS = 0.025
# Senders are not daemons, so that a release outlives the main thread. An idle one delays the exit.
_IDLE_SECONDS = 0.05


@dataclass
class _Lane:
    calls: deque[Call] = field(default_factory=deque)
    # The callers who found the lane full, in order.
    blocked: OrderedDict[Waiter, None] = field(default_factory=OrderedDict)

    def unblock(self, count: int) -> None:
        if self.blocked:
            count = min(count, len(self.blocked))
            wake([self.blocked.popitem(last=False)[0] for _ in range(count)])


class CallQueue:
    def __init__(self, connection: Connection, timeout: float, now: Callable[[], float]) -> None:
        self._connection = connection
        self._timeout = timeout
        self._now = now
        # Guards all below, and the calls' `sent`, `done` and `waiter`.
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._breaker = Breaker(now)
        self._urgent = _Lane()
        self._ordinary = _Lane()
        self._in_flight = 0
        self._retrying = 0
        self._senders = 0
        self._idle_senders = 0
        self._sender_is_coming = False

    async def run(self, call: Call, runtime: Runtime) -> None:
        """Returns when the call is done. If the caller is cancelled first, it is not sent."""
        lane = self._urgent if call.urgent else self._ordinary
        while True:
            with self._lock:
                if not call.urgent:
                    self._breaker.admit()
                if runtime.blocks and self._in_flight < MAX_IN_FLIGHT and not self._has_calls():
                    self._in_flight += 1
                    call.sent = True
                    break
                waiter = runtime.new_waiter()
                if has_room := len(lane.calls) < MAX_QUEUED:
                    call.waiter = waiter
                    lane.calls.append(call)
                else:
                    lane.blocked[waiter] = None
                needs_sender = not self._sender_is_coming and self._in_flight < MAX_IN_FLIGHT
            try:
                if needs_sender:
                    self._dispatch()
                await runtime.park(waiter)
            except BaseException as error:
                # The garbage collector raises this one, perhaps on a thread that has the lock.
                if not isinstance(error, GeneratorExit):
                    self._withdraw(call, lane, waiter)
                raise
            if has_room:
                return
        try:
            self._send([call])
        finally:
            if self._has_calls():
                self._dispatch()

    def post(self, calls: Iterable[Call]) -> None:
        """Queues urgent calls without waiting for room, so the caller must bound their number."""
        with self._lock:
            self._urgent.calls.extend(calls)
        self._dispatch()

    async def wait(self, call: Call, runtime: Runtime) -> None:
        """Waits for a call that was posted, or whose caller was cancelled."""
        with self._lock:
            if call.done:
                return
            waiter = call.waiter = runtime.new_waiter()
        await runtime.park(waiter)

    def _has_calls(self) -> bool:
        return bool(self._ordinary.calls or self._urgent.calls)

    def _can_send(self) -> bool:
        return self._in_flight < MAX_IN_FLIGHT and self._has_calls()

    def _withdraw(self, call: Call, lane: _Lane, waiter: Waiter) -> None:
        with self._lock:
            call.done = call.done or not call.sent
            lane.blocked.pop(waiter, None)
            # The caller may have been woken to take a free place.
            lane.unblock(MAX_QUEUED - len(lane.calls))

    def _dispatch(self) -> None:
        """Sees that a sender is on its way, if there is a request to send."""
        with self._lock:
            if self._sender_is_coming or not self._can_send():
                return
            self._sender_is_coming = True
            if self._idle_senders or self._senders >= MAX_IN_FLIGHT + _MAX_RETRYING:
                self._has_work.notify()
                return
            self._senders += 1
        try:
            threading.Thread(
                target=self._serve, args=[_IDLE_SECONDS], name="dedup-oracle-sender", daemon=False
            ).start()
        except RuntimeError:
            # No thread can start, as in an atexit handler.
            self._serve(0)
        except BaseException:
            # After an interrupt, a sender too many does less harm than one that never comes.
            with self._lock:
                self._senders -= 1
                self._sender_is_coming = False
            raise

    def _serve(self, idle_seconds: float) -> None:
        while calls := self._take(idle_seconds):
            if idle_seconds:
                self._dispatch()
            # The calls have been given the error, and others still need this sender.
            with contextlib.suppress(Exception):
                self._send(calls)

    def _take(self, idle_seconds: float) -> list[Call]:
        """The calls of the next request, or none if this sender is to end."""
        load = Load()
        with self._lock:
            notified = True
            while True:
                self._sender_is_coming = False
                if self._can_send():
                    self._fill(load, self._urgent)
                    self._fill(load, self._ordinary)
                if load.calls:
                    self._in_flight += 1
                    return load.calls
                if not notified:
                    self._senders -= 1
                    return []
                self._idle_senders += 1
                notified = self._has_work.wait(idle_seconds)
                self._idle_senders -= 1

    def _fill(self, load: Load, lane: _Lane) -> None:
        calls = lane.calls
        before = len(calls)
        while calls and (calls[0].done or load.add(calls[0])):
            call = calls.popleft()
            call.sent = not call.done
        # Some of those woken earlier may be gone, so an empty lane wakes as many as it holds.
        lane.unblock(before - len(calls) if calls else MAX_QUEUED)

    def _send(self, calls: list[Call]) -> None:
        """Makes one request with its retries, and gives up its place among those in flight."""
        deadline = self._now() + self._timeout
        answered = stepped_aside = False
        try:
            answered = attempt(self._connection, calls, self._timeout)
            for retry in () if answered else range(_ATTEMPTS - 1):
                again = [call for call in calls if call.error and _is_retried(call.error)]
                if not again:
                    break
                pause = jittered(_FIRST_RETRY_SECONDS * 2**retry)
                if self._now() + pause >= deadline:
                    break
                if len(again) < len(calls):
                    answered = True
                    with self._lock:
                        waiters = _finish(set(calls).difference(again))
                    wake(waiters)
                calls = again
                if not stepped_aside and (stepped_aside := self._step_aside()):
                    self._dispatch()
                time.sleep(pause)
                attempt(self._connection, calls, deadline - self._now())
        except BaseException as error:
            for call in calls:
                call.fail(OracleError(StatusCode.CANCELLED, f"stopped by {type(error).__name__}"))
            self._end(calls, None, stepped_aside)
            raise
        answered = answered or not all(is_outage(call.error) for call in calls)
        self._end(calls, answered, stepped_aside)

    def _step_aside(self) -> bool:
        """Moves a request from those in flight to those in their retries, if there is room."""
        with self._lock:
            if self._retrying == _MAX_RETRYING:
                return False
            self._retrying += 1
            self._in_flight -= 1
            return True

    def _end(self, calls: list[Call], answered: bool | None, stepped_aside: bool) -> None:
        """`answered` is None if the request says nothing about the oracle."""
        with self._lock:
            if stepped_aside:
                self._retrying -= 1
            else:
                self._in_flight -= 1
            waiters = _finish(calls)
            if answered:
                self._breaker.record_answer()
            elif answered is not None and self._breaker.record_outage(calls[0].error):
                waiters += self._refuse_queued()
        if waiters:
            wake(waiters)

    def _refuse_queued(self) -> list[Waiter]:
        lane = self._ordinary
        for call in lane.calls:
            call.fail(self._breaker.refusal())
        waiters = [*_finish(lane.calls), *lane.blocked]
        lane.calls.clear()
        lane.blocked.clear()
        return waiters


def _is_retried(error: OracleError) -> bool:
    return error.code is StatusCode.UNAVAILABLE


def _finish(calls: Iterable[Call]) -> list[Waiter]:
    waiters = []
    for call in calls:
        call.done = True
        if call.waiter is not None:
            waiters.append(call.waiter)
            call.waiter = None
    return waiters
