"""What only the asyncio client can do: share a loop, and be cancelled."""

import asyncio
import time

import pytest
from harness import PATIENCE, eventually, verdicts

from dedup_oracle import AsyncClient, Verdict
from dedup_oracle._connection import Connection


@pytest.fixture
def client(server):
    client = AsyncClient(server.address, timeout=PATIENCE)
    yield client
    asyncio.run(client.close())


def test_tasks_on_one_loop_store_each_text_once(client, user):
    store = []

    async def write(batch):
        await asyncio.sleep(0.01)
        store.extend(batch)

    async def main():
        await asyncio.gather(*(client.guard(user, [str(n % 7), "all"], write) for n in range(50)))
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())
    assert sorted(store) == [*"0123456", "all"]


def test_a_hanging_oracle_does_not_block_the_loop(start_server, user):
    server = start_server()
    server.hang()

    async def main():
        asyncio.get_running_loop().call_later(0.1, server.resume)
        async with AsyncClient(server.address, timeout=PATIENCE) as client:
            return await client.filter(user, ["a"], strict=True)

    assert asyncio.run(main()) == ["a"]


def test_a_cancelled_write_commits_only_what_it_reported(client, other, user):
    async def write(batch):
        batch.commit(0)
        asyncio.current_task().cancel()
        await asyncio.sleep(PATIENCE)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(client.guard(user, ["stored", "unsure"], write, lease=600))
    assert verdicts(other, user, ["stored", "unsure"]) == ["DUPLICATE", "PENDING"]


def test_a_cancelled_filter_releases_what_it_recorded(client, other, user):
    async def main():
        await client.get_stats()
        call = asyncio.create_task(client.filter(user, ["a"]))
        await asyncio.sleep(0)
        # This blocks the loop, so the call cannot take its reply.
        eventually(lambda: verdicts(other, user, ["a"]) == ["DUPLICATE"])
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(main())
    assert verdicts(other, user, ["a"]) == ["NEW"]


def test_a_strict_filter_cancelled_in_its_commit_leaves_nothing(client, other, user, monkeypatch):
    async def main():
        loop, send = asyncio.get_running_loop(), Connection.call

        def cancel_at_commit(connection, name, *rest):
            if name == "Commit":
                loop.call_soon_threadsafe(call.cancel)
            return send(connection, name, *rest)

        monkeypatch.setattr(Connection, "call", cancel_at_commit)
        call = asyncio.create_task(client.filter(user, ["a"], strict=True))
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(main())
    assert verdicts(other, user, ["a"]) == ["NEW"]


def test_a_cancelled_receive_leaves_its_answer_for_the_next(start_server, user):
    server = start_server()
    server.hang()

    async def main():
        client = AsyncClient(server.address, timeout=PATIENCE)
        async with client, client.check_and_reserve_stream() as stream:
            stream.send(user, ["a"])
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(stream.receive(), 0.05)
            server.resume()
            return await stream.receive()

    assert asyncio.run(main()).verdicts == [Verdict.NEW]


def test_a_write_that_blocks_the_loop_past_its_lease_is_logged(client, other, user, log):
    asyncio.run(client.guard(user, ["a"], lambda _: time.sleep(0.2), lease=0.1))
    assert verdicts(other, user, ["a"]) == ["NEW"]
    assert "lease lost" in log()[0]
