"""The runner's side of the driver protocol, which ../README.md describes."""

import asyncio
import itertools
import json
import shlex
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable

from . import Json

# The longest line that a driver may print.
MAX_LINE_BYTES = 64 << 20


class DriverDied(Exception):
    pass


class Driver:
    """One driver's process. It starts on first use, and again after it has ended."""

    def __init__(self, name: str, command: str) -> None:
        self.name = name
        self.log: list[str] = []
        self._command = shlex.split(command)
        self._ids = itertools.count()
        self._inboxes: dict[int, asyncio.Queue[Json | None]] = {}
        self._outbox: list[Json] = []
        self._reader: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._reader is not None and not self._reader.done()

    async def start(self) -> None:
        if not self.is_running:
            self._process = await asyncio.create_subprocess_exec(
                *self._command, stdin=PIPE, stdout=PIPE, limit=MAX_LINE_BYTES
            )
            self.features = json.loads(await self._process.stdout.readline())["features"]
            self._reader = asyncio.create_task(self._read())

    def new_id(self) -> int:
        return next(self._ids)

    async def call(
        self, call: Json, answer: Callable[[Json], Awaitable[Json]] | None = None
    ) -> Json:
        """Makes a call, has `answer` play its callbacks, and returns its report."""
        call = {"id": self.new_id()} | call
        if not self.is_running:
            raise DriverDied(self.name)
        reader = self._reader
        inbox = self._inboxes[call["id"]] = asyncio.Queue()
        self.send(call)
        while message := await inbox.get():
            if "question" not in message:
                return message
            reply = await answer(message)
            # A new process would take it for the answer to a question of its own.
            if self._reader is reader and self.is_running:
                self.send({"answer": message["question"], **reply})
        raise DriverDied(self.name)

    def send(self, message: Json) -> None:
        """All that is sent in one turn of the loop shares a line, and so starts at once."""
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outbox.append(message)

    async def kill(self) -> None:
        if self.is_running:
            self._process.kill()
            await self._reader

    async def finish(self) -> int:
        """Ends the input, and gives the exit status."""
        self._process.stdin.close()
        await self._reader
        return self._process.returncode

    def _flush(self) -> None:
        line, self._outbox = json.dumps(self._outbox), []
        if not self._process.stdin.is_closing():
            self._process.stdin.write(f"{line}\n".encode())

    async def _read(self) -> None:
        while (line := await self._process.stdout.readline()).endswith(b"\n"):
            if not line.startswith(b"{"):
                self.log.append(line.decode().strip())
                continue
            message = json.loads(line)
            find = self._inboxes.get if "question" in message else self._inboxes.pop
            if inbox := find(message["id"], None):
                inbox.put_nowait(message)
        await self._process.wait()
        while self._inboxes:
            self._inboxes.popitem()[1].put_nowait(None)
