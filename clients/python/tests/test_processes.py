"""Writers that are killed, fork or exit."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import run_python, verdicts, written

DOOMED_WRITER = """
import sys, time
from dedup_oracle import Client

client, user = Client(sys.argv[1], timeout=30), sys.argv[2]

def write(batch):
    batch.commit(0, "row")
    while client.check(user, batch[:1]).keep[0]:
        time.sleep(0.02)
    print("halfway", flush=True)
    time.sleep(60)

client.guard(user, ["stored", "unwritten"], write, lease=3)
"""


def test_the_next_writer_stores_what_a_killed_one_had_reserved(other, server, user):
    command = [sys.executable, "-c", DOOMED_WRITER, server.address, user]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        assert writer.stdout.readline() == "halfway\n"
        writer.kill()
    assert writer.returncode == -signal.SIGKILL
    assert written(other.guard(user, ["stored", "unwritten"], list, strict=True)) == ["unwritten"]


def prefork(server, user, *options, **variables):
    source = (Path(__file__).parent / "prefork_writer.py").read_text()
    return [
        json.loads(line)
        for line in run_python(source, server, user, *options, **variables).splitlines()
    ]


@pytest.mark.parametrize("kind", ["sync", "asyncio"])
@pytest.mark.parametrize("before_fork", ["unused", "used", "closed"])
def test_forked_workers_store_each_text_once(kind, before_fork, server, user):
    reports = prefork(server, user, kind, before_fork)
    assert [report["fail_open_count"] for report in reports] == [0] * 4
    assert sorted(text for report in reports for text in report["stored"]) == [*"abcde"]


def test_workers_fail_open_where_grpc_would_hang(server, user):
    *workers, parent = prefork(server, user, "sync", "used", GRPC_ENABLE_FORK_SUPPORT="0")
    assert workers == [{"stored": [*"abcde"], "fail_open_count": 1}] * 3
    assert parent["fail_open_count"] == 0


def test_a_child_never_frees_its_parents_channel(server):
    source = """
import gc, os, weakref
from dedup_oracle import Client

client = Client(timeout=30)
client.get_stats()
channel = weakref.ref(client._session.state.connection._channel)
if is_parent := os.fork():
    os.wait()
del client
gc.collect()
print("parent" if is_parent else "child", "kept" if channel() else "freed")
"""
    assert run_python(source, server) == "child kept\nparent freed\n"


def test_a_write_at_exit_is_recorded_and_an_open_client_lets_the_process_end(other, server, user):
    source = """
import atexit, sys
from dedup_oracle import Client

client = Client(timeout=30)
stream = client.check_and_reserve_stream()
stream.send(sys.argv[1], ["streamed"])
stream.receive()
atexit.register(client.guard, sys.argv[1], ["last words"], print)
"""
    assert run_python(source, server, user) == "['last words']\n"
    assert verdicts(other, user, ["last words"]) == ["DUPLICATE"]


@pytest.mark.parametrize("ending", ["", "del stream"], ids=["exit", "collected"])
def test_a_stream_that_is_never_closed_releases_its_unread_answers(ending, other, server, user):
    source = f"""
import sys, time
from dedup_oracle import Client

client, user = Client(timeout=30), sys.argv[1]
stream = client.check_and_reserve_stream()
stream.send(user, ["read"])
stream.send(user, ["unread"])
stream.receive()
while client.check(user, ["unread"]).keep[0]:
    time.sleep(0.02)
{ending}
while "stream" not in globals() and not client.check(user, ["unread"]).keep[0]:
    time.sleep(0.02)
"""
    run_python(source, server, user)
    assert verdicts(other, user, ["read", "unread"]) == ["DUPLICATE", "NEW"]
