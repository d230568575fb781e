import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import verdicts, written

TEXTS = [f"text {number}" for number in range(40)]


def race(writer):
    """Eight threads each give all the texts to `writer`, in their own order, five at a time."""

    def run(seed):
        texts = random.Random(seed).sample(TEXTS, len(TEXTS))
        for start in range(0, len(texts), 5):
            writer(texts[start : start + 5])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(8)))


def test_threads_that_guard_store_each_text_once(client, user):
    store = []
    race(lambda texts: client.guard(user, texts, store.extend))
    assert sorted(store) == sorted(TEXTS)
    assert "dedup-oracle-lease" not in [thread.name for thread in threading.enumerate()]


def test_closing_a_client_in_use_loses_nothing(client, user):
    store = []

    def write_and_close(texts):
        client.guard(user, texts, store.extend, lease=1)
        client.close()

    race(write_and_close)
    assert set(store) == set(TEXTS)
    client.guard(user, ["after"], list)
    assert verdicts(client, user, ["after"]) == ["DUPLICATE"]


def test_a_write_runs_where_no_thread_can_start(other, user, monkeypatch, log):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert written(other.guard(user, ["a"], list)) == ["a"]
    assert verdicts(other, user, ["a"]) == ["DUPLICATE"]
    assert "lease not renewed" in log()[0]
