from datetime import timedelta

import pytest
from harness import PATIENCE, verdicts

from dedup_oracle import _calls


def test_takes_items_of_any_type(client, user):
    items = [{"id": 1, "text": "a"}, {"id": 2, "text": "a"}, {"id": 3, "text": "b"}]
    assert client.filter(user, iter(items), key=lambda item: item["text"]) == [items[0], items[2]]


def test_a_text_cut_inside_an_emoji_is_judged(client, user):
    assert client.filter(user, ["tea \ud83d"]) == ["tea \ud83d"]
    assert verdicts(client, user, ["tea \ufffd"]) == ["DUPLICATE"]


def test_a_cut_window_is_logged_once(connect, server, user, clock, log):
    client = connect(server, window=timedelta(days=30))
    client.filter(user, ["a"])
    clock.advance(3_600)
    assert client.check(user, ["a"]).applied_window == timedelta(days=7)
    assert log() == ["dedup-oracle: the server cut the window to its own, 604800 s"]


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_strict_call_whose_lease_ran_out_is_logged(
    connect, server, other, user, clock, log, monkeypatch, is_taken
):
    commit = _calls.commit

    async def late_commit(scope, hashes, reservation_id, receipts):
        clock.advance(5 * PATIENCE)
        await _calls.release(scope, hashes, reservation_id)
        if is_taken:
            other.filter(user, ["a"])
        return await commit(scope, hashes, reservation_id, receipts)

    monkeypatch.setattr(_calls, "commit", late_commit)
    assert connect(server, strict=True).filter(user, ["a"]) == ["a"]
    assert "lease lost, it ran out on 1 items" in log()[0]
