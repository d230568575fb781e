import pytest
from grpc import StatusCode
from harness import BRIEFLY

from dedup_oracle import CommitOutcome, OracleError


def test_answers_come_in_order(client, user):
    with client.check_and_reserve_stream() as stream:
        ids = [stream.send(user, [f"text {number // 2}"]) for number in range(200)]
        replies = [stream.receive() for _ in ids]
    assert [reply.reservation_id for reply in replies] == ids
    assert [reply.keep for reply in replies] == [[True], [False]] * 100


def test_a_streamed_hold_can_be_committed(client, user):
    with client.check_and_reserve_stream() as stream:
        mine = stream.send(user, ["a"], lease=60)
        stream.receive()
        outcomes = client.commit(user, ["a"], reservation_id=mine, receipts=["row"])
        assert outcomes == [CommitOutcome.COMMITTED]
        stream.send(user, ["a"], include_originals=True)
        assert stream.receive().originals[0].receipt == "row"


def test_a_large_request_has_one_answer(client, user):
    with client.check_and_reserve_stream() as stream:
        stream.send(user, [*map(str, range(1_500)), "0"], include_originals=True)
        assert stream.receive().keep == [True] * 1_500 + [False]


def test_the_queue_is_bounded(client, user):
    with client.check_and_reserve_stream() as stream:
        with pytest.raises(RuntimeError, match=r"call send\(\) first"):
            stream.receive()
        for _ in range(1_024):
            stream.send(user)
        with pytest.raises(RuntimeError, match=r"call receive\(\) first"):
            stream.send(user)


def test_a_closed_stream_refuses_requests(client, user):
    with client.check_and_reserve_stream() as stream:
        stream.send(user, ["a"])
    with pytest.raises(OracleError, match="the stream was closed"):
        stream.send(user, ["b"])


def test_a_server_that_dies_fails_the_unanswered_requests(connect, start_server, user):
    server = start_server()
    with connect(server).check_and_reserve_stream() as stream:
        stream.send(user, ["a"])
        stream.receive()
        server.hang()
        stream.send(user, ["b"])
        server.stop()
        with pytest.raises(OracleError) as raised:
            stream.receive()
    assert raised.value.code is StatusCode.UNAVAILABLE


def test_a_hanging_server_ends_the_stream(connect, start_server, user):
    server = start_server()
    server.hang()
    with connect(server, timeout=BRIEFLY).check_and_reserve_stream() as stream:
        stream.send(user, ["a"])
        with pytest.raises(OracleError, match="DEADLINE_EXCEEDED"):
            stream.receive()
        with pytest.raises(OracleError, match="DEADLINE_EXCEEDED"):
            stream.send(user, ["b"])
