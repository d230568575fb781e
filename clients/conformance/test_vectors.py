"""What the clients store is what ../vectors.json says, so any of them can read it."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import pytest
from runner import Json

VECTORS = json.loads((Path(__file__).parents[1] / "vectors.json").read_bytes())
KEYS = {"namespace": "idempotent"}


def each(name: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("case", VECTORS[name], ids=lambda case: case["name"])


def part_hash(key: str, index: int) -> str:
    return hashlib.sha1(b"\xff" + hashlib.sha1(key.encode()).digest() + bytes([index])).hexdigest()


def test_hashes(play: Callable) -> None:
    cases = [case for case in VECTORS["hashes"] if case["text"]]
    play(
        [
            {"guard": [case["text"] for case in cases], "receipt": "row"},
            {"entries": {case["sha1"]: "row" for case in cases}, "by": "hashes"},
        ]
    )


def test_part_hashes() -> None:
    for case in VECTORS["part_hashes"]:
        assert part_hash(case["key"], case["index"]) == case["sha1"]


@each("receipt_sizes")
def test_result_size(case: Json, play: Callable) -> None:
    result = case["unit"] * case["count"]
    call = {"idempotent": "key", "payload": case["payload"], "gives": result}
    receipt = case["receipt_prefix"] + result * case["fits"]
    play([call | {"result": result}, {"entries": {"key": receipt}} | KEYS, call | {"runs": 0}])


@each("large_results")
def test_large_result(case: Json, play: Callable) -> None:
    key, result = case["key"], case["prefix"] + case["unit"] * case["count"]
    rest, parts = result.encode(), {}
    for index, size in enumerate(case["part_bytes"]):
        parts[part_hash(key, index)] = f"p1:{len(case['part_bytes'])}:{rest[:size].decode()}"
        rest = rest[size:]
    call = {"idempotent": key, "payload": case["payload"], "gives": result}
    play(
        [
            call | {"result": result},
            {"entries": {key: case["receipt"]}} | KEYS,
            {"entries": parts, "by": "hashes"} | KEYS,
            {"entry_count": 1 + len(parts)},
            call | {"by": "each", "runs": 0},
        ]
    )


def test_foreign_receipts(play: Callable) -> None:
    receipts = {f"key {n}": receipt for n, receipt in enumerate(VECTORS["foreign_receipts"])}
    repeats = [{"idempotent": key, "fails": "UNKNOWN_RECEIPT", "runs": 0} for key in receipts]
    play([{"given": receipts} | KEYS, *repeats])
