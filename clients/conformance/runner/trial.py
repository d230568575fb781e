"""One seeded run of the promise test: writers in every language, with or without faults.

Each way of writing has a user of its own:

- `guard` never deletes, so a record alone must prove that a row exists.
- `exists` is `guard` with that check. Its rows are deleted, with and without a Forget.
- `filter` is strict. Its writer stores what it returns, and tries again if it throws.

The seed fixes the calls, the disasters and the series of faults, but not the timing.
"""

import asyncio
import contextlib
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from . import PATIENCE, Json
from .driver import Driver, DriverDied
from .ledger import Item, Ledger
from .relay import Fault, Relay, Request
from .server import Server

TIMEOUT = 0.4
CALLERS_A_WRITER = 4
USERS = ("guard", "exists", "filter")
# What happens before which call, in each cycle of so many calls.
CYCLE = 200
DISASTERS = {
    40: "kill a writer",
    80: "kill the server",
    120: "fill the server",
    140: "kill the server",
    170: "kill a writer",
}
FAULTS = [
    *(Fault(kind) for kind in ("drop", "cut", "reset", "UNAVAILABLE", "INTERNAL")),
    *(Fault(f"{kind}_reply") for kind in ("drop", "cut", "reset")),
    *(Fault(kind, TIMEOUT * share) for kind in ("delay", "delay_reply") for share in (0.2, 1.5, 3)),
]


class Trial:
    def __init__(self, seed: int, drivers: list[Driver], folder: Path, *, faults: bool) -> None:
        self.ledger = Ledger()
        self.counts: Counter[str] = Counter()
        self._seed, self._drivers, self._has_faults = seed, drivers, faults
        self._flags = ["--data-dir", folder, "--fsync", "interval"]
        self._relay_dice = random.Random(f"relay {seed}")
        self._fault_rate = 0.12 * faults
        self._dropped: list[tuple[Item, int, str]] = []
        self._lost: dict[Item, str] = {}
        self._excused: set[Item] = set()
        self._turn = asyncio.Lock()

    async def run(self, call_count: int) -> dict[Item, str]:
        """Gives each item that was dropped though the ledger lacked it, and who dropped it."""
        async with contextlib.AsyncExitStack() as stack:
            self._server = await Server().start(*self._flags)
            stack.push_async_callback(self._server.close)
            self._relay = await Relay(self._server, self._choose).start()
            stack.push_async_callback(self._relay.close)
            for driver in self._drivers:
                stack.push_async_callback(driver.kill)
            await asyncio.gather(*map(self._connect, self._drivers))
            numbers = iter(range(call_count))
            callers = self._drivers * CALLERS_A_WRITER
            await asyncio.gather(*(self._work(driver, numbers) for driver in callers))
            await self._replay([f"text {number}" for number in range(call_count + 12)])
        # A filter's caller stores after the commit, so these can be judged only now.
        for item, since, writer in self._dropped:
            if not self.ledger.had(item, since) and item not in self._excused:
                self._lost.setdefault(item, writer)
        return self._lost

    def _choose(self, _: Request) -> Fault:
        if self._relay_dice.random() >= self._fault_rate:
            return Fault()
        self.counts["faults"] += 1
        return self._relay_dice.choice(FAULTS)

    async def _connect(self, driver: Driver) -> None:
        timeout = TIMEOUT if self._fault_rate else PATIENCE
        call = {"call": "connect", "client": "", "address": self._relay.address, "timeout": timeout}
        await driver.start()
        await driver.call(call)

    async def _work(self, driver: Driver, numbers: Iterator[int]) -> None:
        for number in numbers:
            dice = random.Random(f"{self._seed} {number}")
            # A disaster hits the calls under way. New ones wait, or they would all fail in no time.
            async with self._turn:
                assert driver.is_running, f"the {driver.name} driver crashed"
                if self._has_faults and (disaster := DISASTERS.get(number % CYCLE)):
                    await self._strike(disaster, dice)
            # Calls that are near in time overlap, and later ones move on to new texts.
            texts = [f"text {number + dice.randrange(12)}" for _ in range(dice.randint(1, 4))]
            user = dice.choice(USERS)
            with contextlib.suppress(DriverDied):
                await (self._filter if user == "filter" else self._guard)(driver, user, texts, dice)
                if user == "exists" and dice.random() < 0.3:
                    await self._delete(driver, texts, dice)

    async def _strike(self, disaster: str, dice: random.Random) -> None:
        self.counts[disaster] += 1
        if disaster == "kill a writer":
            victim = dice.choice(self._drivers)
            await victim.kill()
            await self._connect(victim)
        else:
            await self._server.kill()
            limits = ["--max-entries", 1] if disaster == "fill the server" else []
            await self._server.start(*self._flags, *limits)

    async def _call(self, driver: Driver, call: Json, answer: object = None) -> Json:
        report = await driver.call({"client": ""} | call, answer)
        error = report.get("error", "")
        assert self._has_faults or error.startswith("WRITE_FAILED") or not error, error
        assert self._has_faults or not report["failed_open"], driver.log
        if "CIRCUIT_OPEN" in error:
            # For the next 5 s this client would send nothing, and so test nothing.
            async with self._turn:
                await self._connect(driver)
        return report

    async def _delete(self, driver: Driver, texts: list[str], dice: random.Random) -> None:
        for text in texts:
            if row := self.ledger.delete(("exists", text)):
                self.counts["deleted"] += 1
                if dice.random() < 0.5:
                    call = {"call": "forget", "user": "exists", "texts": [text]}
                    # Without the receipt it may remove a successor's record: a duplicate, no loss.
                    is_blind = self._has_faults and dice.random() < 0.5
                    await self._call(driver, call | ({} if is_blind else {"receipts": [row]}))

    async def _filter(self, driver: Driver, user: str, texts: list[str], _: object) -> None:
        call = {"call": "filter", "user": user, "texts": texts, "strict": True}
        for _attempt in range(2):
            since = self.ledger.now()
            try:
                report = await self._call(driver, call)
            except DriverDied:
                # `filter` makes no promise to a writer that dies between it and the write.
                self._excused.update((user, text) for text in texts)
                raise
            if "gives" in report:
                for text in report["gives"]:
                    self.ledger.store((user, text))
                dropped = {*texts} - {*report["gives"]}
                self._dropped += [((user, text), since, driver.name) for text in dropped]
                self.counts["duplicates"] += len(dropped)
                return
            self.counts["filters that threw"] += 1

    async def _guard(
        self, driver: Driver, user: str, texts: list[str], dice: random.Random | None
    ) -> None:
        """Without dice, the write always succeeds."""

        async def answer(question: Json) -> Json:
            if question["callback"] == "exists":
                item = (user, question["text"])
                return {"end": "return", "value": self.ledger.has_row(item, question["receipt"])}
            return await self._write(user, question["texts"], dice)

        call = {"call": "guard", "user": user, "texts": texts, "exists": user == "exists"}
        call |= {"lease": 2 * TIMEOUT, "wait": 3 * TIMEOUT} if self._has_faults else {}
        since = self.ledger.now()
        report = await self._call(driver, call, answer)
        for text, status in zip(texts, report.get("gives", []), strict=False):
            self.counts["duplicates"] += status == "duplicate"
            if status != "not_written" and not self.ledger.had((user, text), since):
                self._lost.setdefault((user, text), driver.name)

    async def _write(self, user: str, texts: list[str], dice: random.Random | None) -> Json:
        end, stored_count = "return", len(texts)
        if dice:
            is_slow = self._has_faults and dice.random() < 0.05
            await asyncio.sleep(3 * TIMEOUT if is_slow else dice.random() / 100)
            if dice.random() < 0.2:
                end = dice.choice(["return", "not_written", *["fail"] * self._has_faults])
                stored_count = dice.randrange(len(texts))
        rows = [self.ledger.store((user, text)) for text in texts[:stored_count]]
        if end == "fail":
            # It may have landed, and the writer cannot tell.
            return {"end": end}
        if end == "return":
            rows += [None] * (len(texts) - stored_count)
        return {"end": end, "settle": list(enumerate(rows))}

    async def _replay(self, texts: list[str]) -> None:
        """Once the late messages have landed, offers every text again to find false records."""
        self._fault_rate = 0
        await self._relay.deliver()
        driver = random.Random(self._seed).choice(self._drivers)
        await self._connect(driver)
        for user in ("guard", "exists"):
            await self._guard(driver, user, texts, None)
        # A strict one would wait a whole timeout for the holds of calls that threw.
        reply = await self._call(driver, {"call": "check", "user": "filter", "texts": texts})
        for text, verdict in zip(texts, reply["gives"], strict=True):
            if verdict == "duplicate":
                self._dropped.append((("filter", text), self.ledger.now(), "the last check"))
