"""The vectors that the clients in every language pass."""

import json
import sys

import pytest
from harness import ROOT, must_not_run

from dedup_oracle import content_hash, distinct

VECTORS = json.loads((ROOT / "clients/vectors.json").read_bytes())


def each(name):
    return pytest.mark.parametrize("case", VECTORS[name], ids=lambda case: case["name"])


def stored_receipt(client, user, **item):
    found = client.check(user, **item, namespace="idempotent", include_originals=True)
    return found.originals[0].receipt


@each("hashes")
def test_hash(case):
    assert content_hash(case["text"]) == case["sha1"]


@each("utf16_hashes")
def test_hash_of_surrogates(case):
    assert content_hash("".join(map(chr, case["utf16"]))) == case["sha1"]


def test_only_the_listed_code_points_are_trimmed():
    points = range(sys.maxunicode + 1)
    kept = set(distinct([-1, *points], key=lambda point: "" if point < 0 else chr(point)))
    assert [point for point in points if point not in kept] == VECTORS["white_space"]
    assert kept.issuperset(VECTORS["not_white_space"])


@each("trims")
def test_trim(case):
    assert distinct([case["text"], case["trimmed"]]) == [case["text"]]
    if case["trimmed"]:
        assert distinct([case["text"], case["trimmed"][1:], case["trimmed"][:-1]]).unique > 1


@each("distinct")
def test_distinct(case):
    texts = case["texts"]
    chosen = distinct(range(len(texts)), key=texts.__getitem__, limit=case.get("limit"))
    assert chosen == case["indexes"]
    assert (chosen.unique, chosen.total) == (case["unique"], case["total"])


@each("receipts")
def test_stored_form(case, other, user):
    payload = bytes.fromhex(case["payload_hex"])
    other.idempotent(user, case["key"], payload, lambda: case["result"])
    assert stored_receipt(other, user, hashes=[case["key_sha1"]]) == case["receipt"]
    repeat = other.idempotent(user, case["key"], case.get("payload", payload), must_not_run)
    assert repeat == case["result"]
