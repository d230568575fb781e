"""The gRPC side of a stream: requests go out, answers come back, and unread grants are released."""

import atexit
import contextlib
import os
import queue
import sys
import threading
from collections import deque
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import grpc
from grpc import StatusCode

from . import _calls
from ._call import Call
from ._connection import embedded_error, oracle_error
from ._errors import OracleError, malformed_reply
from ._inquiry import Inquiry
from ._proto import dedup_pb2 as pb
from ._runtime import Blocking, run_blocking
from ._session import Session
from ._types import Reservation

_MAX_UNRECEIVED = 1_024
_CLOSED = (StatusCode.CANCELLED, "the stream was closed")
_NOT_GRANTED = (pb.VERDICT_DUPLICATE, pb.VERDICT_REPEATED, pb.VERDICT_PENDING)

_Reply = Future[pb.CheckAndReserveStreamResponse]


class _Exchange(NamedTuple):
    """One `send`, with a reply for each of its parts. A reply that cannot come is cancelled."""

    inquiry: Inquiry
    replies: list[_Reply]


class Pipe:
    """Its threads refer to it and not to the user's stream, which can therefore be collected."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.Lock()
        self._call: Any = None
        self._pid = 0
        self._failure: OracleError | None = None
        self._is_closed = False
        self._outgoing: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._unanswered: deque[_Reply] = deque()
        self._unreceived: deque[_Exchange] = deque()
        # Those whose `receive` raised that the stream had ended.
        self._unread: list[_Exchange] = []
        self._close_signal: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._released: Future[None] = Future()

    def send(self, inquiry: Inquiry) -> None:
        requests = [inquiry.reserve_request(part) for part in inquiry.parts]
        replies: list[_Reply] = [Future() for _ in requests]
        with self._lock:
            self._refuse_if_closed()
            if self._failure is not None:
                raise OracleError(*self._failure.args)
            if len(self._unreceived) >= _MAX_UNRECEIVED:
                raise RuntimeError(f"{_MAX_UNRECEIVED} requests are waiting; call receive() first")
            if self._call is None:
                self._open()
            self._unreceived.append(_Exchange(inquiry, replies))
            self._unanswered.extend(replies)
            for request in requests:
                self._outgoing.put(pb.CheckAndReserveStreamRequest(request=request))

    async def receive(self) -> Reservation:
        with self._lock:
            self._refuse_if_closed()
            if not self._unreceived:
                raise RuntimeError("every request has been received; call send() first")
            exchange = self._unreceived[0]
        for reply in exchange.replies:
            await self._await(reply)
        with self._lock:
            # The exchange stays in line until now, for a cancelled caller and for `close`.
            self._refuse_if_closed()
            is_ours = bool(self._unreceived) and self._unreceived[0] is exchange
            if is_ours:
                self._unreceived.popleft()
                if exchange.replies[-1].cancelled() and self._failure is not None:
                    self._unread.append(exchange)
                    raise OracleError(*self._failure.args)
        return await (self._result(exchange) if is_ours else self.receive())

    def close(self) -> None:
        """Takes no lock, since the garbage collector calls it too."""
        self._is_closed = True
        self._close_signal.put(None)

    async def wait_until_released(self) -> None:
        if self._pid == os.getpid():
            await self._session.runtime.wait(self._released, None)

    async def _result(self, exchange: _Exchange) -> Reservation:
        inquiry = exchange.inquiry
        try:
            for part, reply in zip(inquiry.parts, exchange.replies, strict=True):
                if (answer := reply.result()).HasField("error"):
                    raise embedded_error(answer.error)
                inquiry.absorb(part, answer.response)
        except OracleError:
            # The caller never learns what the other parts were granted.
            if len(inquiry.parts) > 1:
                self._session.state.queue.post(_releases(exchange))
            raise
        return inquiry.reservation()

    async def _await(self, reply: _Reply) -> None:
        timeout = self._session.timeout
        if not reply.done():
            await self._session.runtime.wait(reply, timeout)
        if not reply.done():
            self._end(OracleError(StatusCode.DEADLINE_EXCEEDED, f"no answer in {timeout:g} s"))

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise OracleError(*_CLOSED)

    def _open(self) -> None:
        _refuse_unprepared_gevent()
        connection = self._session.state.connection
        method = connection.method("CheckAndReserveStream")
        self._call = method(iter(self._outgoing.get, None), metadata=connection.metadata)
        for job in self._read, self._release_when_closed:
            threading.Thread(target=job, name="dedup-oracle-stream", daemon=True).start()
        self._pid = os.getpid()
        atexit.register(self._close_at_exit)

    def _read(self) -> None:
        failure = OracleError(StatusCode.UNAVAILABLE, "the server ended the stream")
        try:
            for answer in self._call:
                with self._lock:
                    if not self._unanswered:
                        failure = malformed_reply("the stream has more answers than requests")
                        break
                    self._unanswered.popleft().set_result(answer)
        except grpc.RpcError as error:
            failure = oracle_error(error)
        finally:
            self._end(failure)

    def _end(self, failure: OracleError) -> None:
        with self._lock:
            if self._failure is not None:
                return
            self._failure = failure
            while self._unanswered:
                reply = self._unanswered.popleft()
                reply.cancel()
                reply.set_running_or_notify_cancel()
        # gRPC raises this if the client was closed first.
        with contextlib.suppress(ValueError):
            self._call.cancel()
        self._outgoing.put(None)

    def _release_when_closed(self) -> None:
        self._close_signal.get()
        try:
            with self._lock:
                unread = [*self._unread, *self._unreceived]
            # A release must not overtake the request that it undoes.
            if unread:
                wait(unread[-1].replies, self._session.timeout)
            self._end(OracleError(*_CLOSED))
            self._release([call for exchange in unread for call in _releases(exchange)])
        finally:
            atexit.unregister(self._close_at_exit)
            self._released.set_result(None)

    def _release(self, calls: list[Call]) -> None:
        state = self._session.state
        state.queue.post(calls)
        for call in calls:
            run_blocking(state.queue.wait(call, Blocking()))
            if call.error is not None:
                detail = f"{call.item_count} items of a closed stream may stay reserved"
                state.reporter.warn("release failed", f"{detail}: {call.error}")

    def _close_at_exit(self) -> None:
        if self._pid == os.getpid():
            self.close()
            self._released.result()


def _releases(exchange: _Exchange) -> list[Call]:
    inquiry, calls = exchange.inquiry, []
    for part, reply in zip(inquiry.parts, exchange.replies, strict=True):
        verdicts = [] if reply.cancelled() else reply.result().response.verdicts
        if len(verdicts) == len(part):
            part = [at for at, seen in zip(part, verdicts, strict=True) if seen not in _NOT_GRANTED]
        if hashes := [inquiry.hashes[place] for place in part]:
            calls.append(_calls.release_call(inquiry.scope, hashes, inquiry.reservation_id))
    return calls


def _refuse_unprepared_gevent() -> None:
    """gRPC's wait for an answer would block every greenlet, and with them the timeout."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey is None or not monkey.is_module_patched("threading"):
        return
    # gRPC has no public way to ask.
    if not getattr(sys.modules.get("grpc._cython.cygrpc"), "g_gevent_activated", True):
        raise RuntimeError(
            "under gevent a stream would hang: call grpc.experimental.gevent.init_gevent() "
            "after monkey patching and before the client's first call"
        )
