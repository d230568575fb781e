"""Programs that gevent has patched."""

import pytest
from harness import run_python

pytest.importorskip("gevent")

PATCHED = """
from gevent import monkey
monkey.patch_all()
import sys, gevent
from dedup_oracle import Client, OracleError
user = sys.argv[1]
"""
PREPARED = f"""{PATCHED}
import grpc.experimental.gevent
grpc.experimental.gevent.init_gevent()
"""
STREAM = """
with Client(timeout=float(sys.argv[2])).check_and_reserve_stream() as stream:
    try:
        stream.send(user, ["a"])
        print(stream.receive().keep)
    except (OracleError, RuntimeError) as error:
        print(error)
"""


@pytest.mark.parametrize("start", [PATCHED, PREPARED], ids=["patched", "prepared"])
def test_greenlets_store_each_text_once(start, server, user):
    source = """
client, store = Client(timeout=30), []
writers = [gevent.spawn(client.guard, user, [str(n % 5)], store.extend) for n in range(30)]
gevent.joinall(writers, raise_error=True)
print(*sorted(store), client.fail_open_count)
"""
    assert run_python(start + source, server, user) == "0 1 2 3 4 0\n"


def test_a_stream_that_would_hang_says_what_to_call(server, user):
    assert "init_gevent()" in run_python(PATCHED + STREAM, server, user, "30")


def test_a_stream_works_once_grpc_is_prepared(server, user):
    assert run_python(PREPARED + STREAM, server, user, "30") == "[True]\n"


def test_a_stream_times_out_once_grpc_is_prepared(start_server, user):
    server = start_server()
    server.hang()
    assert "DEADLINE_EXCEEDED" in run_python(PREPARED + STREAM, server, user, "0.2")
