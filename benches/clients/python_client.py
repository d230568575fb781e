"""Items a second through `filter` and `guard`, against redis-py's SET NX EX with hiredis.

Both servers must be running. Within each round the sides take short turns, so that they meet the
same noise. Every fourth item repeats an earlier one, and a side that does not keep exactly the
distinct items stops the run. Each row gives the medians of the rounds.
"""

import argparse
import asyncio
import contextlib
import functools
import statistics
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import redis
import redis.asyncio
import redis.utils

from dedup_oracle import AsyncClient, Client

CALLERS = 64
TURN_SECONDS = 0.25
WINDOW_SECONDS = 3_600
# A call that failed open on a busy machine would spoil the count.
TIMEOUT_SECONDS = 30

# Given a user and texts, returns the texts to store.
Keep = Callable[[str, list[str]], list[str]]
AsyncKeep = Callable[[str, list[str]], Awaitable[list[str]]]


@dataclass
class Caller:
    """One caller's items in one turn. A new user for each stays within the server's limits."""

    batch_size: int
    deadline: float
    user: str = field(default_factory=lambda: uuid.uuid4().hex)
    sent: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    def batches(self) -> Iterator[list[str]]:
        while time.perf_counter() < self.deadline:
            numbers = range(len(self.sent), len(self.sent) + self.batch_size)
            texts = [f"memory number {n - 3 if n % 4 == 3 else n}" for n in numbers]
            self.sent += texts
            yield texts

    def run(self, keep: Keep) -> None:
        for texts in self.batches():
            self.kept += keep(self.user, texts)

    async def run_async(self, keep: AsyncKeep) -> None:
        for texts in self.batches():
            self.kept += await keep(self.user, texts)


# Runs the callers of one side to their deadline.
Side = Callable[[list[Caller]], object]


def blocking_sides(oracle: Client, peer: redis.Redis) -> list[Keep]:
    def guard(user: str, texts: list[str]) -> list[str]:
        kept: list[str] = []
        oracle.guard(user, texts, kept.extend)
        return kept

    def set_nx(user: str, texts: list[str]) -> list[str]:
        if len(texts) == 1:
            return texts if peer.set(f"{user}:{texts[0]}", 1, nx=True, ex=WINDOW_SECONDS) else []
        pipeline = peer.pipeline(transaction=False)
        for text in texts:
            pipeline.set(f"{user}:{text}", 1, nx=True, ex=WINDOW_SECONDS)
        return [text for text, is_new in zip(texts, pipeline.execute(), strict=True) if is_new]

    return [oracle.filter, guard, set_nx]


def asyncio_sides(oracle: AsyncClient, peer: redis.asyncio.Redis) -> list[AsyncKeep]:
    async def guard(user: str, texts: list[str]) -> list[str]:
        kept: list[str] = []
        await oracle.guard(user, texts, kept.extend)
        return kept

    async def set_nx(user: str, texts: list[str]) -> list[str]:
        is_new = await peer.set(f"{user}:{texts[0]}", 1, nx=True, ex=WINDOW_SECONDS)
        return texts if is_new else []

    return [oracle.filter, guard, set_nx]


def alone(keep: Keep, callers: list[Caller]) -> None:
    callers[0].run(keep)


def on_threads(pool: ThreadPoolExecutor, keep: Keep, callers: list[Caller]) -> None:
    list(pool.map(lambda caller: caller.run(keep), callers))


def on_tasks(loop: asyncio.AbstractEventLoop, keep: AsyncKeep, callers: list[Caller]) -> None:
    tasks = [loop.create_task(caller.run_async(keep)) for caller in callers]
    loop.run_until_complete(asyncio.gather(*tasks))


def take_turn(side: Side, caller_count: int, batch_size: int) -> tuple[int, float]:
    """Returns the number of items, and the seconds that they took."""
    started = time.perf_counter()
    callers = [Caller(batch_size, started + TURN_SECONDS) for _ in range(caller_count)]
    side(callers)
    elapsed = time.perf_counter() - started
    for caller in callers:
        if caller.kept != (distinct := list(dict.fromkeys(caller.sent))):
            raise SystemExit(
                f"{len(caller.kept)} items were kept, not the {len(distinct)} distinct"
            )
    return sum(len(caller.sent) for caller in callers), elapsed


def run_round(sides: list[Side], caller_count: int, batch_size: int, seconds: float) -> list[float]:
    """Returns each side's items a second."""
    turns = [
        [take_turn(side, caller_count, batch_size) for side in sides]
        for _ in range(max(1, round(seconds / TURN_SECONDS)))
    ]
    return [
        sum(items for items, _ in own) / sum(elapsed for _, elapsed in own)
        for own in zip(*turns, strict=True)
    ]


def row(case: str, rounds: list[list[float]]) -> str:
    ratios = [filtered / peer for filtered, _, peer in rounds]
    guard_ratio = statistics.median(guarded / peer for _, guarded, peer in rounds)
    rates = " / ".join(f"{statistics.median(own):,.0f}" for own in zip(*rounds, strict=True))
    times, dash = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}"
    return (
        f"| Python | {case} | **{statistics.median(ratios):.2f}{times}** "
        f"({min(ratios):.2f}{dash}{max(ratios):.2f}) | {guard_ratio:.2f}{times} | {rates} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oracle_address", help="host:port")
    parser.add_argument("valkey_address", help="host:port")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each side in a round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.seconds <= 0 or options.rounds < 1:
        parser.error("--seconds and --rounds must be above 0")
    if not redis.utils.HIREDIS_AVAILABLE:
        parser.error("hiredis is not installed, and redis-py is slower without it")

    url = f"redis://{options.valkey_address}"
    with contextlib.ExitStack() as stack:
        loop = stack.enter_context(contextlib.closing(asyncio.new_event_loop()))
        pool = stack.enter_context(ThreadPoolExecutor(CALLERS))
        oracle = stack.enter_context(Client(options.oracle_address, timeout=TIMEOUT_SECONDS))
        blocking = blocking_sides(oracle, stack.enter_context(redis.Redis.from_url(url)))
        async_oracle = AsyncClient(options.oracle_address, timeout=TIMEOUT_SECONDS)
        async_peer = redis.asyncio.Redis.from_url(url)
        stack.callback(lambda: loop.run_until_complete(async_oracle.close()))
        stack.callback(lambda: loop.run_until_complete(async_peer.aclose()))
        awaited = asyncio_sides(async_oracle, async_peer)

        lone: list[Side] = [functools.partial(alone, keep) for keep in blocking]
        tasks: list[Side] = [functools.partial(on_tasks, loop, keep) for keep in awaited]
        threads: list[Side] = [functools.partial(on_threads, pool, keep) for keep in blocking]
        for case, sides, caller_count, batch_size in [
            ("one caller, 1 item", lone, 1, 1),
            (f"{CALLERS} tasks, 1 item", tasks, CALLERS, 1),
            (f"{CALLERS} threads, 1 item", threads, CALLERS, 1),
            ("one caller, 16 items", lone, 1, 16),
        ]:
            # Opens the connections.
            run_round(sides, caller_count, batch_size, TURN_SECONDS)
            rounds = [
                run_round(sides, caller_count, batch_size, options.seconds)
                for _ in range(options.rounds)
            ]
            print(row(case, rounds), flush=True)
        if oracle.fail_open_count or async_oracle.fail_open_count:
            raise SystemExit("calls failed open, so the figures do not count")


if __name__ == "__main__":
    main()
