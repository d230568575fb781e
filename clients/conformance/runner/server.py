"""The real server, and the runner's own connection to it."""

import asyncio
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import grpc

from . import PATIENCE

pb = grpc.protos("dedup/v1/dedup.proto")
SERVICE = "/dedup.v1.DedupService/"
# The size of a reply stays at gRPC's usual limit, so one past 4 MiB fails the test.
CHANNEL_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


class Server:
    """While it is stopped its port stays ours, and refuses connections."""

    def __init__(self) -> None:
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._placeholder.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._placeholder.getsockname()[1]}"

    async def start(self, *flags: object) -> "Server":
        command = [os.environ["DEDUP_TEST_BINARY"], "serve", "--listen", self.address, *flags]
        with tempfile.NamedTemporaryFile() as log:
            self._process = await asyncio.create_subprocess_exec(
                *map(str, command), "--log-format", "json", stderr=log, stdin=subprocess.DEVNULL
            )
            while '"ready"' not in (text := await asyncio.to_thread(Path(log.name).read_text)):
                assert self._process.returncode is None, text
                await asyncio.sleep(0.01)
        # The last channel would wait out its backoff before it connected again.
        self.channel = grpc.aio.insecure_channel(self.address, CHANNEL_OPTIONS)
        return self

    async def call(self, method: str, **fields: Any) -> Any:
        request = getattr(pb, f"{method}Request")(**fields).SerializeToString()
        reply = await self.channel.unary_unary(SERVICE + method)(request, timeout=PATIENCE)
        return getattr(pb, f"{method}Response").FromString(reply)

    async def kill(self) -> None:
        if self._process.returncode is None:
            self._process.kill()
            await self._process.wait()

    async def close(self) -> None:
        await self.kill()
        await self.channel.close()
        self._placeholder.close()
