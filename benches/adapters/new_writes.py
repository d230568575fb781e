"""What an adapter adds to the write of a new memory, beside the stock host in the same run.

It uses the hosts of the adapters' tests, whose LLM and embedder answer at once.
"""

import argparse
import contextlib
import statistics
import tempfile
import time
import uuid
from typing import Any

import hosts
from hosts.base import Site
from rig.oracle import be_patient

WARM_UP = 20


def measure(site: Site, kind: str, writes: int) -> None:
    sides = [hosts.load(kind)(site, adapter) for adapter in (False, True)]
    pairs = []
    for number in range(WARM_UP + writes):
        # Each side goes first half of the time.
        order = (0, 1) if number % 2 else (1, 0)
        times = {side: write_once(sides[side], f"user{side}") for side in order}
        pairs.append((times[0], times[1]))
    stock, with_adapter = zip(*pairs[WARM_UP:], strict=True)
    added = statistics.quantiles([b - a for a, b in pairs[WARM_UP:]])
    medians = f"{statistics.median(stock):>8.2f}{statistics.median(with_adapter):>9.2f}"
    print(f"{kind:<20}{medians}{added[1]:>8.2f}   {added[0]:.2f} to {added[2]:.2f}", flush=True)


def write_once(host: Any, user: str) -> float:
    text = f"A new fact {uuid.uuid4()}"
    started = time.perf_counter()
    host.add(user, [text])
    return (time.perf_counter() - started) * 1_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark-adapters", description=__doc__)
    parser.add_argument("--writes", type=int, default=200, help="for each side (default: 200)")
    options = parser.parse_args()
    if not 2 <= options.writes <= 400:
        parser.error("--writes must be from 2 to 400; MemOS evicts soon after that")
    be_patient()
    print(f"{'median ms a write':<20}{'stock':>8}{'adapter':>9}{'added':>8}   quartiles of added")
    for kind in hosts.installed():
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Site(folder)) as site:
            measure(site, kind, options.writes)


if __name__ == "__main__":
    main()
