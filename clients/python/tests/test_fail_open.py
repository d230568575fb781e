"""Every write goes through, cheaply and visibly, whatever is wrong with the oracle."""

from harness import BRIEFLY, eventually

from dedup_oracle import OracleError


def reason_of_a_call(client):
    try:
        client.get_stats()
    except OracleError as error:
        return error.reason or error.code.name
    return "OK"


def test_the_breaker_opens_after_three_failures_and_then_probes(connect, start_server, clock):
    server = start_server()
    server.hang()
    client = connect(server, timeout=BRIEFLY)
    reasons = [reason_of_a_call(client) for _ in range(5)]
    assert reasons == ["DEADLINE_EXCEEDED"] * 3 + ["CIRCUIT_OPEN"] * 2
    clock.advance(4.9)
    assert reason_of_a_call(client) == "CIRCUIT_OPEN"
    clock.advance(0.2)
    assert [reason_of_a_call(client) for _ in range(2)] == ["DEADLINE_EXCEEDED", "CIRCUIT_OPEN"]


def test_the_client_recovers_when_the_server_is_back(connect, start_server, user, clock):
    server = start_server()
    client = connect(server)
    client.filter(user, ["a"])
    server.stop()
    eventually(lambda: reason_of_a_call(client) == "CIRCUIT_OPEN")
    server.start()

    def probe_succeeds():
        clock.advance(6)
        return reason_of_a_call(client) == "OK"

    eventually(probe_succeeds)
    assert [client.filter(user, ["a"]) for _ in range(2)] == [["a"], []]
    assert client.fail_open_count == 0


def test_the_log_is_rate_limited_and_the_counter_is_not(connect, start_server, user, clock, log):
    server = start_server()
    server.stop()
    client = connect(server)
    for _ in range(50):
        client.filter(user, ["a"])
    [line] = log()
    assert "UNAVAILABLE" in line
    clock.advance(11)
    client.filter(user, ["a"])
    assert log()[1].endswith("(49 more held back since the last line)")
    assert client.fail_open_count == 51
