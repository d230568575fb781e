"""Plays the steps of one scenario. Each `do_` method is a step that ../README.md describes."""

import asyncio
import contextlib
import re
import time
import uuid
from collections import Counter
from typing import Any

import pytest
from google.protobuf.json_format import MessageToDict

from . import PATIENCE, Json
from .calls import CALLS, Call
from .driver import Driver
from .relay import Fault, Relay, Request
from .scenarios import fill
from .server import Server, pb


class Stage:
    def __init__(self, driver: Driver, drivers: list[Driver], server: Server) -> None:
        self.user = uuid.uuid4().hex
        self.stored: list[str] = []
        self._driver, self._drivers, self._server = driver, drivers, server
        self._cleanup = contextlib.AsyncExitStack()
        self._connected: set[tuple[str, str]] = set()
        self._connecting = asyncio.Lock()
        self._start_time = int(time.time())
        self._rules: list[Json] = []
        self._relay: Relay | None = None

    async def run(self, steps: list[Json]) -> None:
        if "'logs'" in repr(steps):
            # The clients of earlier scenarios may still be logging.
            await self._driver.kill()
        await self._driver.start()
        self._driver.log.clear()
        async with self._cleanup:
            await self._start_relay()
            await self.play(fill(steps, user=self.user))
        assert "private" not in "".join(self._driver.log)
        for request in self._relay.requests:
            check_bounds(request)

    async def play(self, steps: list[Json], call: Call | None = None) -> None:
        for step in steps:
            (verb, subject), *options = step.items()
            if verb in CALLS:
                await self.do_together([step])
            elif verb == "cancel":
                call.driver.send({"cancel": call.id})
                # Once a later call has been answered, the driver has read this line too.
                await self.play([{"filter": []}])
            else:
                await getattr(self, f"do_{verb}")(subject, **dict(options))

    async def _start_relay(self) -> None:
        self._relay = await Relay(self._server, self._choose).start()
        self._cleanup.push_async_callback(self._relay.close)

    def _choose(self, request: Request) -> Fault:
        names = {"all", request.method, *(name for name, _ in request.calls)}
        for rule in self._rules:
            if names & rule["of"]:
                rule["seen"] += 1
                if 0 < rule["seen"] - rule["after"] <= rule["times"]:
                    return rule["fault"]
        return Fault()

    async def _connect(self, driver: Driver, client: str, settings: Json) -> Json:
        await driver.start()
        self._connected.add((driver.name, client))
        is_direct = settings.pop("direct", client != "main")
        address = (self._server if is_direct else self._relay).address
        call = {"call": "connect", "client": client, "address": address, "timeout": PATIENCE}
        return await driver.call(call | settings)

    # Setting up

    async def do_needs(self, feature: str) -> None:
        if feature not in self._driver.features:
            pytest.skip(f"the client lacks {feature}")

    async def do_server(self, flags: list[object] | str) -> None:
        if flags == "kill":
            return await self._server.kill()
        self._server = await Server().start(*flags)
        self._cleanup.push_async_callback(self._server.close)
        await self._start_relay()

    async def do_connect(self, settings: Json, fails: str = "^$") -> None:
        report = await self._connect(self._driver, "main", dict(settings))
        assert re.search(fails, report.get("error", ""), re.I), report

    async def do_given(self, states: dict[str, str], namespace: str = "") -> None:
        for text, state in states.items():
            scope = {"user": self.user, "namespace": namespace, "texts": [text]}
            scope["reservation_id"] = "theirs"
            await self._server.call("CheckAndReserve", **scope, lease={"seconds": 600})
            if state != "pending":
                await self._server.call("Commit", **scope, receipts=[state])

    async def do_records(self, records: list[Json], namespace: str = "") -> None:
        for record in map(dict, records):
            record["record_time"] = {"seconds": self._start_time - record.pop("age", 0)}
            await self.do_rpc("ImportRecords", namespace=namespace, records=[record])

    async def do_rpc(self, method: str, **fields: Any) -> None:
        await self._server.call(method, user=self.user, **fields)

    async def do_fault(
        self, kind: str, of: str = "all", after: int = 0, times: int = 10**9, **details: Any
    ) -> None:
        fault = Fault(kind, **details)
        rule = {"fault": fault, "of": {*of.split()}, "after": after, "times": times, "seen": 0}
        self._rules.append(rule)

    async def do_relay(self, action: str) -> None:
        assert action in ("heal", "deliver")
        self._rules.clear()
        if action == "deliver":
            await self._relay.deliver()

    async def do_writer(self, action: str) -> None:
        self._connected = {pair for pair in self._connected if pair[0] != self._driver.name}
        if action == "kill":
            return await self._driver.kill()
        assert (action, await self._driver.finish()) == ("exit", 0)

    # Making calls

    async def do_together(self, steps: list[Json], times: int = 1, meanwhile: Any = ()) -> None:
        calls = []
        for step in (
            fill(step, n=n) if times > 1 else step for n in range(times) for step in steps
        ):
            by = step.get("by", "main")
            client = "main" if by == "main" else "other"
            for driver in self._drivers if by == "each" else [self._driver]:
                async with self._connecting:
                    if (driver.name, client) not in self._connected:
                        await self._connect(driver, client, {})
                calls.append(Call(self, driver, client, step))
        await asyncio.gather(*(call.make() for call in calls), self.play(meanwhile))

    async def do_repeat(self, steps: list[Json], times: int) -> None:
        for n in range(times):
            await self.play(fill(steps, n=n))

    async def do_until(self, step: Json) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(AssertionError):
                return await self.play([step])
            await asyncio.sleep(0.02)
        await self.play([step])

    # Looking

    async def do_entries(
        self, states: dict[str, str], namespace: str = "", by: str = "texts"
    ) -> None:
        scope = {"user": self.user, "namespace": namespace, by: list(states)}
        reply = await self._server.call("Check", **scope, include_originals=True)
        found = [pb.Verdict.Name(it).removeprefix("VERDICT_").lower() for it in reply.verdicts]
        for original in reply.originals:
            found[original.index] = original.receipt or "duplicate"
        assert dict(zip(states, found, strict=True)) == states

    async def do_entry_count(self, count: int) -> None:
        stats = await self._server.call("GetStats", user=self.user, all_namespaces=True)
        assert stats.entry_count == count

    async def do_stored(self, texts: list[str]) -> None:
        assert sorted(self.stored) == sorted(texts)

    async def do_requests(self, counts: Json) -> None:
        check_counts([request.method for request in self._relay.requests], counts)

    async def do_calls(self, counts: Json) -> None:
        check_counts([name for name, _ in self._calls()], counts)

    async def do_in_flight(self, most: int) -> None:
        assert self._relay.most_in_flight <= most

    async def do_sent(self, method: str, **fields: Any) -> None:
        last = [call for name, call in self._calls() if name == method][-1]
        found = MessageToDict(last, preserving_proto_field_name=True)
        assert {name: found.get(name) for name in fields} == fields

    async def do_reservations(self, count: int) -> None:
        ids = {getattr(call, "reservation_id", None) for _, call in self._calls()}
        assert len(ids - {None, ""}) == count

    async def do_overtakes(self, method: str, calls: int) -> None:
        requests = self._relay.requests
        first = next(n for n, request in enumerate(requests) if method in dict(request.calls))
        assert sum(len(request.calls) for request in requests[first + 1 :]) >= calls

    async def do_logs(self, patterns: list[str]) -> None:
        log = self._driver.log
        assert len(log) == len(patterns) and all(map(re.search, patterns, log)), log

    async def do_logged(self, pattern: str) -> None:
        assert any(re.search(pattern, line, re.I) for line in self._driver.log), self._driver.log

    def _calls(self) -> list[tuple[str, Any]]:
        return [call for request in self._relay.requests for call in request.calls]


def check_counts(names: list[str], expected: Json) -> None:
    """A count is a number, or has `min` and `max`."""
    found = Counter(names, all=len(names))
    for name, count in expected.items():
        bounds = count if isinstance(count, dict) else {"min": count, "max": count}
        assert bounds.get("min", 0) <= found[name] <= bounds.get("max", len(names)), found


def check_bounds(request: Request) -> None:
    """What holds for every request of every scenario."""
    assert not any(getattr(call, "texts", None) for _, call in request.calls)
    if request.method == "Batch":
        calls = [call for _, call in request.calls]
        sizes = [len(call.hashes) + len(call.digests) // 20 for call in calls]
        asks = [getattr(call, "include_originals", False) for call in calls]
        assert 2 <= len(calls) <= 1_000
        assert sum(sizes) <= 10_000
        assert sum(size * ask for size, ask in zip(sizes, asks, strict=True)) <= 800
        assert request.message.ByteSize() <= 4 << 20
