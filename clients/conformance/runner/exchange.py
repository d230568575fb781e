"""The server's side of gRPC on bare HTTP/2, since a gRPC library cannot misbehave on demand."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from urllib.parse import quote

import grpc
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError

RESPONSE_HEADERS = [(":status", "200"), ("content-type", "application/grpc")]


class Exchange:
    """One RPC. Once the client has left it, whatever is sent is thrown away."""

    def __init__(self, peer: "Peer", stream_id: int, headers: dict[str, str]) -> None:
        self.method = headers[":path"].rpartition("/")[2]
        self.metadata = [item for item in headers.items() if item[0] == "authorization"]
        self.body = asyncio.StreamReader()
        self.is_open = True
        self._peer, self._id = peer, stream_id
        self._unsent_headers = RESPONSE_HEADERS

    async def messages(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                prefix = await self.body.readexactly(5)
                yield await self.body.readexactly(int.from_bytes(prefix[1:], "big"))

    async def send(self, message: bytes) -> None:
        h2 = self._peer.h2
        if self.is_open and self._unsent_headers:
            h2.send_headers(self._id, self._unsent_headers)
            self._unsent_headers = []
        rest = memoryview(b"\0" + len(message).to_bytes(4, "big") + message)
        while rest and self.is_open:
            if size := min(h2.local_flow_control_window(self._id), h2.max_outbound_frame_size):
                h2.send_data(self._id, bytes(rest[:size]))
                rest = rest[size:]
                self._peer.flush()
            else:
                self._peer.heard.clear()
                await self._peer.heard.wait()

    def finish(self, code: grpc.StatusCode, message: str = "", details: Iterable = ()) -> None:
        if self.is_open:
            status = [("grpc-status", str(code.value[0])), ("grpc-message", quote(message))]
            trailers = [*self._unsent_headers, *status, *details]
            self._peer.h2.send_headers(self._id, trailers, end_stream=True)
            self.end()

    def reset(self) -> None:
        if self.is_open:
            self._peer.h2.reset_stream(self._id, ErrorCodes.INTERNAL_ERROR)
            self.end()

    def cut(self) -> None:
        self._peer.cut()

    def end(self) -> None:
        self.is_open = False
        self.body.feed_eof()
        self._peer.exchanges.pop(self._id, None)
        self._peer.flush()


class Peer(asyncio.Protocol):
    """One client's connection."""

    def __init__(self, accept: Callable[[Exchange], None]) -> None:
        self.h2 = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        self.exchanges: dict[int, Exchange] = {}
        self.heard = asyncio.Event()
        self._accept = accept
        self._transport: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self.h2.initiate_connection()
        self.flush()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self.h2.receive_data(data):
                self._handle(event)
        except ProtocolError:
            self.cut()
        self.heard.set()
        self.flush()

    def _handle(self, event: events.Event) -> None:
        exchange = self.exchanges.get(getattr(event, "stream_id", 0))
        match event:
            case events.RequestReceived(stream_id=stream_id):
                self.exchanges[stream_id] = Exchange(self, stream_id, dict(event.headers))
                self._accept(self.exchanges[stream_id])
            case events.DataReceived():
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if exchange:
                    exchange.body.feed_data(event.data)
            case events.StreamEnded() if exchange:
                exchange.body.feed_eof()
            case events.StreamReset() if exchange:
                exchange.end()
            case events.ConnectionTerminated():
                # A client's GOAWAY lets its open calls finish, but h2 would send nothing more.
                self.h2.state_machine.state = type(self.h2.state_machine.state).SERVER_OPEN

    def connection_lost(self, _: Exception | None) -> None:
        self.cut()

    def flush(self) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(self.h2.data_to_send())

    def cut(self) -> None:
        if self._transport:
            self._transport.abort()
        for exchange in list(self.exchanges.values()):
            exchange.end()
        self.heard.set()
