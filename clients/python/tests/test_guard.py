"""`guard` with a write that succeeds or fails."""

import concurrent.futures
import gc
import pickle

import pytest
from harness import must_not_run, raising, verdicts

from dedup_oracle import Outcome, Status


def commit_as_rows(batch):
    for index, text in enumerate(batch):
        batch.commit(index, f"row-{text}")


def test_writes_the_new_items_and_gives_every_item_a_receipt(client, user):
    client.guard(user, ["old"], commit_as_rows)
    batches = []

    def write(batch):
        batches.append((list(batch), batch.places))
        assert verdicts(client, user, batch) == ["PENDING", "PENDING"]
        commit_as_rows(batch)

    assert client.guard(user, ["a", "old", "a", "b", "old"], write) == [
        Outcome("a", Status.WRITTEN, "row-a"),
        Outcome("old", Status.DUPLICATE, "row-old"),
        Outcome("a", Status.REPEATED, "row-a"),
        Outcome("b", Status.WRITTEN, "row-b"),
        Outcome("old", Status.REPEATED, "row-old"),
    ]
    assert batches == [(["a", "b"], (0, 3))]


def test_40_replays_make_one_write(client, user):
    store = []
    for number in range(40):
        client.guard(user, [(number, "turn")], store.extend, key=lambda item: item[1])
    assert store == [(0, "turn")]


@pytest.mark.parametrize(
    ("error", "not_written", "verdict"),
    [
        (ConnectionRefusedError(), lambda error: isinstance(error, ConnectionRefusedError), "NEW"),
        (TimeoutError(), lambda error: isinstance(error, ConnectionRefusedError), "PENDING"),
        (TimeoutError(), raising(KeyError()), "PENDING"),
        (SystemExit(), lambda _: True, "PENDING"),
    ],
)
def test_only_a_sure_failure_releases(error, not_written, verdict, client, user):
    def write(batch):
        batch.commit(0)
        raise error

    with pytest.raises(type(error)):
        client.guard(user, ["stored", "failed"], write, not_written=not_written, lease=600)
    assert verdicts(client, user, ["stored", "failed"]) == ["DUPLICATE", verdict]


def test_an_item_is_settled_once_and_only_during_the_write(client, user):
    batches = []

    def write(batch):
        batches.append(batch)
        batch.commit(0)
        with pytest.raises(ValueError, match="already settled"):
            batch.release(0)
        with pytest.raises(IndexError, match="the batch has 2 items"):
            batch.commit(-1)
        with pytest.raises(TypeError, match="receipt must be a str"):
            batch.commit(1, 7)
        assert pickle.loads(pickle.dumps(batch)) == ["a", "b"]

    client.guard(user, ["a", "b"], write)
    with pytest.raises(RuntimeError, match="the write has ended"):
        batches[0].release(1)


async def store_later(_):
    raise AssertionError("the coroutine ran")


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    "write",
    [
        lambda batch: (must_not_run(text) for text in batch),
        lambda batch: map(must_not_run, batch),
        lambda batch: [store_later(text) for text in batch],
        lambda batch: [concurrent.futures.Future() for _ in batch],
        lambda _: concurrent.futures.Future(),
    ],
    ids=["generator", "map", "coroutines", "futures", "future"],
)
def test_a_write_that_returns_unfinished_work_commits_nothing(write, client, user):
    with pytest.raises(TypeError, match="a callback returned"):
        client.guard(user, ["a"], write)
    assert client.check(user, ["a"]).keep == [True]
    gc.collect()  # Now, while the warning is filtered.


def test_the_sync_client_refuses_an_async_write(other, user):
    with pytest.raises(TypeError, match="use AsyncClient"):
        other.guard(user, ["a"], store_later)
    assert verdicts(other, user, ["a"]) == ["NEW"]
