"""Settings and arguments that are checked without a server."""

import pickle
from datetime import timedelta

import pytest
from grpc import StatusCode
from harness import must_not_run

from dedup_oracle import Client, OracleError, UnknownReceipt, content_hash, distinct


@pytest.mark.parametrize(
    ("address", "target"),
    [
        (None, "127.0.0.1:50051"),
        ("oracle:7000", "oracle:7000"),
        ("[::1]:7000", "[::1]:7000"),
        ("http://oracle", "oracle:80"),
        ("https://oracle/", "oracle:443"),
    ],
)
def test_address(address, target):
    assert repr(Client(address, token="secret")) == f"<Client for {target}>"


def test_an_argument_overrides_the_variable(monkeypatch):
    monkeypatch.setenv("DEDUP_ORACLE_SERVER", "variable:1")
    assert "variable:1" in repr(Client())
    assert "argument:2" in repr(Client("argument:2"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"address": "oracle"}, "host:port"),
        ({"address": "oracle:port"}, "host:port"),
        ({"address": "ftp://oracle:1"}, "host:port"),
        ({"address": "http://oracle:1/path"}, "host:port"),
        ({"address": "me:secret@oracle:1"}, "credentials"),
        ({"token": "secret\nmore"}, "printable ASCII"),
        ({"timeout": 0}, "timeout is 0 s"),
        ({"timeout": float("nan")}, "timeout is nan s"),
        ({"window": timedelta(days=-1)}, "window is -86400"),
        ({"ca_cert": "no-such-file.pem"}, "cannot read 'no-such-file.pem'"),
        ({"client_key": "-----BEGIN secret"}, "not its contents"),
    ],
)
def test_a_bad_setting_names_its_cause_and_no_secret(options, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        Client(**options)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client, user: client.filter(user, "abc"), "not one str"),
        (lambda client, user: client.filter(user, ["a", 1]), r"without key=, items\[1\]"),
        (lambda client, user: client.filter(user, [{}], key=lambda _: None), r"key\(items\[0\]\)"),
        (lambda client, user: client.filter(None, ["a"]), "user must be a str"),
        (lambda client, user: client.guard(user, ["a"], None), "write must be a function"),
        (lambda client, user: client.guard(user, ["a"], must_not_run, lease="1"), "lease must be"),
        (lambda client, user: client.idempotent(user, "a", {}, must_not_run), "payload must be"),
        (lambda *_: content_hash(b"a"), "not bytes"),
        (lambda *_: distinct("abc"), "not one str"),
    ],
)
def test_a_wrong_type_raises_and_reserves_nothing(call, cause, client, user):
    with pytest.raises(TypeError, match=cause):
        call(client, user)
    assert client.get_stats(user, all_namespaces=True).entry_count == 0


def test_distinct_refuses_a_negative_limit():
    with pytest.raises(ValueError, match="limit is -1"):
        distinct(["a"], limit=-1)


def test_errors_and_results_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(OracleError(StatusCode.UNAVAILABLE, "down", "OVERLOADED")))
    assert str(error) == "UNAVAILABLE (OVERLOADED): down"
    chosen = pickle.loads(pickle.dumps(distinct(["a", "a "])))
    assert (chosen, chosen.unique, chosen.total) == (["a"], 1, 2)


def test_an_error_cannot_forge_a_log_line():
    assert str(OracleError(StatusCode.UNKNOWN, "a\nb\x1b[2J")) == r"UNKNOWN: a\nb\x1b[2J"


def test_a_result_that_is_no_text_is_an_error_and_fn_does_not_run_again(client, user):
    with pytest.raises(TypeError, match="the result of fn must be a str"):
        client.idempotent(user, "key", "payload", dict)
    with pytest.raises(UnknownReceipt, match="ran but returned no string"):
        client.idempotent(user, "key", "payload", must_not_run)


def test_an_empty_key_is_refused(client, user):
    with pytest.raises(ValueError, match="key is empty"):
        client.idempotent(user, "", "payload", must_not_run)
