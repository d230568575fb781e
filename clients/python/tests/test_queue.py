"""The queue that tasks and threads share."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BRIEFLY, PATIENCE, eventually, verdicts

from dedup_oracle import AsyncClient, Client, _queue
from dedup_oracle._connection import Connection


class Wire:
    """Lists the requests on their way to the server, and holds them until `open` is set."""

    def __init__(self):
        self.requests = []
        self.threads = []
        self.open = threading.Event()

    @property
    def names(self):
        return [name for name, _ in self.requests]

    async def fill(self, client, user):
        """Takes up every place in flight."""
        self.tasks = []
        for number in range(_queue.MAX_IN_FLIGHT):
            await start(self.tasks, client.check(user, ["filler"]))
            eventually(lambda number=number: len(self.requests) > number)
        self.requests.clear()


async def start(tasks, *calls):
    tasks += map(asyncio.create_task, calls)
    await asyncio.sleep(0)
    return tasks


@pytest.fixture
def wire(monkeypatch):
    wire, send = Wire(), Connection.call

    def call(connection, name, request, timeout):
        wire.requests.append((name, request))
        wire.threads.append(threading.current_thread())
        assert wire.open.wait(PATIENCE)
        return send(connection, name, request, timeout)

    monkeypatch.setattr(Connection, "call", call)
    yield wire
    wire.open.set()


@pytest.fixture
def client(server):
    client = AsyncClient(server.address, timeout=PATIENCE)
    yield client
    asyncio.run(client.close())


def test_a_lone_call_runs_on_its_callers_thread(wire, other, user):
    wire.open.set()
    assert other.filter(user, ["a"]) == ["a"]
    assert (wire.names, wire.threads) == (["CheckAndReserve"], [threading.current_thread()])


def test_threads_that_wait_together_share_a_request(wire, other, user):
    lane = other._session.state.queue._ordinary
    with ThreadPoolExecutor(12) as pool:
        kept = pool.map(lambda number: other.filter(user, [str(number)]), range(12))
        eventually(
            lambda: (
                len(wire.requests) == _queue.MAX_IN_FLIGHT
                and len(lane.calls)
                + sum(len(getattr(sent, "calls", "1")) for _, sent in wire.requests)
                == 12
            )
        )
        wire.open.set()
        assert list(kept) == [[str(number)] for number in range(12)]
    assert len(wire.requests) <= _queue.MAX_IN_FLIGHT + 1


def test_a_call_cancelled_in_the_queue_is_not_sent_and_touches_no_other(wire, client, user):
    async def main():
        await wire.fill(client, user)
        first, cancelled, last = await start([], *(client.filter(user, [text]) for text in "abc"))
        cancelled.cancel()
        await asyncio.wait([cancelled])
        wire.open.set()
        return [await first, await last]

    assert asyncio.run(main()) == [["a"], ["c"]]
    [(name, batch)] = wire.requests
    assert (name, len(batch.calls)) == ("Batch", 2)


def test_callers_wait_at_a_full_queue_and_a_release_passes_them(wire, client, user, monkeypatch):
    monkeypatch.setattr(_queue, "MAX_QUEUED", 4)
    texts = [str(number) for number in range(30)]

    async def main():
        await wire.fill(client, user)
        tasks = await start([], *(client.filter(user, [text]) for text in texts))
        release = await start([], client.release(user, ["a"], reservation_id="mine"))
        for task in tasks[4:12]:
            task.cancel()
        wire.open.set()
        await release[0]
        return await asyncio.gather(*tasks[:4], *tasks[12:])

    assert asyncio.run(main()) == [[text] for text in texts[:4] + texts[12:]]
    batches = [
        [call.WhichOneof("call") for call in request.calls]
        for name, request in wire.requests
        if name == "Batch"
    ]
    assert ["release"] + ["check_and_reserve"] * 4 in batches
    assert max(batch.count("check_and_reserve") for batch in batches) == 4


def test_a_burst_past_the_bound_ends_when_the_oracle_hangs(start_server, wire, user, monkeypatch):
    monkeypatch.setattr(_queue, "MAX_QUEUED", 4)
    server = start_server()
    server.hang()
    wire.open.set()

    async def main():
        async with AsyncClient(server.address, timeout=BRIEFLY) as client:
            return await asyncio.gather(*(client.filter(user, ["a"]) for _ in range(200)))

    assert asyncio.run(main()) == [["a"]] * 200
    assert len(wire.requests) <= 2 + _queue.MAX_IN_FLIGHT


def test_an_interrupted_thread_releases_its_items_and_its_place(server, other, user, monkeypatch):
    send = Connection.call

    def interrupted(connection, name, *rest):
        reply = send(connection, name, *rest)
        if name == "CheckAndReserve":
            raise KeyboardInterrupt
        return reply

    monkeypatch.setattr(Connection, "call", interrupted)
    with Client(server.address, timeout=PATIENCE) as client:
        for _ in range(_queue.MAX_IN_FLIGHT + 1):
            with pytest.raises(KeyboardInterrupt):
                client.filter(user, ["a"])
    assert verdicts(other, user, ["a"]) == ["NEW"]


def test_tasks_are_served_where_no_thread_can_start(client, user, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert [asyncio.run(client.filter(user, ["a"])) for _ in range(2)] == [["a"], []]
