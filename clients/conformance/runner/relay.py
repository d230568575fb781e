"""Stands between a client and the server, notes every request, and spoils those it is told to."""

import asyncio
import base64
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.json_format import ParseDict

from . import PATIENCE, Json
from .exchange import Exchange, Peer
from .server import SERVICE, Server, pb

STREAM = "CheckAndReserveStream"


@dataclass
class Fault:
    """What to do with a request. ../README.md lists the kinds."""

    kind: str = "pass"
    seconds: float = 0
    reply: Json = field(default_factory=dict)


@dataclass
class Request:
    method: str
    message: Any

    @property
    def calls(self) -> list[tuple[str, Any]]:
        """The calls that it carries, each with the name of its own RPC."""
        if self.method != "Batch":
            return [(self.method, self.message)]
        inner = [getattr(call, call.WhichOneof("call")) for call in self.message.calls]
        return [(type(call).__name__.removesuffix("Request"), call) for call in inner]


class Relay:
    def __init__(self, server: Server, choose: Callable[[Request], Fault]) -> None:
        self.requests: list[Request] = []
        self.most_in_flight = 0
        self._server, self._choose = server, choose
        self._peers: list[Peer] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._gate = asyncio.Event()

    async def start(self) -> "Relay":
        def new_peer() -> Peer:
            self._peers.append(Peer(self._accept))
            return self._peers[-1]

        self._listener = await asyncio.get_running_loop().create_server(new_peer, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        return self

    async def deliver(self) -> None:
        """Lets go of all that is held, and waits until the server has answered it."""
        self._gate.set()
        self._gate = asyncio.Event()
        await asyncio.gather(*self._tasks)

    async def close(self) -> None:
        self._listener.close()
        for peer in self._peers:
            peer.cut()
        for task in self._tasks:
            task.cancel()

    def _accept(self, exchange: Exchange) -> None:
        in_flight = sum(len(peer.exchanges) for peer in self._peers)
        self.most_in_flight = max(self.most_in_flight, in_flight)
        task = asyncio.create_task(self._serve(exchange, self._gate))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, exchange: Exchange, gate: asyncio.Event) -> None:
        request = Request(exchange.method, None)
        if exchange.method != STREAM:
            if (body := await anext(exchange.messages(), None)) is None:
                return
            request.message = getattr(pb, f"{exchange.method}Request").FromString(body)
        self.requests.append(request)
        fault = self._choose(request)
        try:
            if await self._spoil(exchange, fault.kind, fault.seconds, gate):
                return
            if exchange.method == STREAM:
                return await self._pipe(exchange, fault)
            reply = await self._answer(exchange, request, fault)
            kind, _, stage = fault.kind.partition("_")
            if stage != "reply" or not await self._spoil(exchange, kind, fault.seconds, gate):
                await exchange.send(reply.SerializeToString())
                exchange.finish(grpc.StatusCode.OK)
        except grpc.aio.AioRpcError as error:
            trailers = (error.trailing_metadata() or {}).get("grpc-status-details-bin")
            details = [("grpc-status-details-bin", base64.b64encode(trailers))] if trailers else []
            exchange.finish(error.code(), error.details(), details)

    async def _spoil(
        self, exchange: Exchange, kind: str, delay: float, gate: asyncio.Event
    ) -> bool:
        """Says whether the message goes no further. A late one goes on though its sender left."""
        if kind in grpc.StatusCode.__members__:
            exchange.finish(grpc.StatusCode[kind], f"the relay says {kind}")
        elif kind in ("cut", "reset"):
            getattr(exchange, kind)()
        elif kind == "old" and exchange.method in ("Batch", "Renew"):
            exchange.finish(grpc.StatusCode.UNIMPLEMENTED)
        elif kind != "drop":
            await (gate.wait() if kind == "hold" else asyncio.sleep(delay * (kind == "delay")))
            return False
        return True

    async def _answer(self, exchange: Exchange, request: Request, fault: Fault) -> Any:
        response = getattr(pb, f"{request.method}Response")
        if fault.kind == "answer":
            return ParseDict(fault.reply, response())
        message = type(request.message)()
        message.CopyFrom(request.message)
        if fault.kind == "old" and hasattr(message, "digests"):
            message.ClearField("digests")
        if fault.kind == "refuse_first":
            del message.calls[0]
        forward = self._server.channel.unary_unary(SERVICE + request.method)
        body = await forward(
            message.SerializeToString(), metadata=exchange.metadata, timeout=PATIENCE
        )
        reply = response.FromString(body)
        if fault.kind == "refuse_first":
            reply.results.insert(0, pb.BatchResult(error=fault.reply))
        return reply

    async def _pipe(self, exchange: Exchange, fault: Fault) -> None:
        async def requests() -> AsyncIterator[bytes]:
            async for body in exchange.messages():
                message = pb.CheckAndReserveStreamRequest.FromString(body)
                if fault.kind == "old":
                    message.request.ClearField("digests")
                yield message.SerializeToString()

        forward = self._server.channel.stream_stream(SERVICE + STREAM)
        async for message in forward(requests(), metadata=exchange.metadata):
            await exchange.send(message)
        exchange.finish(grpc.StatusCode.OK)
