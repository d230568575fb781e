"""What the released server stored opens whole under the current one."""

import contextlib
import shutil
import socket
from datetime import datetime, timedelta, timezone

import pytest
from versions import CURRENT, PATIENCE, RELEASE, run, serving, started, stop_cleanly

from dedup_oracle import Client, CommitOutcome, Record, content_hash

HOUR = 3_600
# The last has characters that Valkey's keys encode.
SCOPES = [("ann", ""), ("ann", "notes"), ("bob", ""), ("{é}: 100%", "a/b:茶")]
ABSENT, HELD = ("NEW", None), ("PENDING", None)


class Ledger:
    """Stores entries of every kind, and knows what a server should then say of each."""

    def __init__(self):
        # By user and namespace, each digest's verdict and receipt.
        self.expected = {}

    def fill(self, client):
        for user, namespace in [*SCOPES, ("gone", ""), ("gone", "notes"), ("bob", "gone")]:
            self._fill(client, user, namespace)

    def _fill(self, client, user, namespace):
        expected = self.expected[user, namespace] = {}

        def reserve(hashes, state, **options):
            client.check_and_reserve(user, hashes=hashes, namespace=namespace, **options)
            expected.update(dict.fromkeys(hashes, state))

        # Enough for many buckets in either store, and digests of all three lengths.
        bulk = digests(*map(str, range(900)))
        reserve([*bulk, "a" * 32, "a" * 64, *digests("forgotten")], ("DUPLICATE", ""))
        reserve(digests("lapsed"), ABSENT, lease=0.001)
        receipts = dict(zip(digests("a", "b", "c"), ["", "row\n茶", "x" * 4_096], strict=True))
        reserve([*receipts, *digests("held", "released")], HELD, lease=HOUR, reservation_id="job")
        options = {"namespace": namespace, "reservation_id": "job"}
        client.commit(user, hashes=receipts, receipts=receipts.values(), **options)
        then = datetime.now(timezone.utc) - timedelta(days=3)
        imported = {content_hash("old"): "", content_hash("old, with a receipt"): "row-1"}
        records = [Record(digest, then, receipt) for digest, receipt in imported.items()]
        client.import_records(user, records, namespace=namespace)
        expected.update({digest: ("DUPLICATE", it) for digest, it in (receipts | imported).items()})

    def remove_some(self, client):
        for user, namespace in SCOPES:
            client.forget(user, ["forgotten"], namespace=namespace)
            client.release(user, ["released"], namespace=namespace, reservation_id="job")
            self.expected[user, namespace] |= dict.fromkeys(
                digests("forgotten", "released"), ABSENT
            )
        client.forget_user("gone", all_namespaces=True)
        client.forget_user("bob", namespace="gone")
        for scope in self.expected.keys() - SCOPES:
            self.expected[scope] = dict.fromkeys(self.expected[scope], ABSENT)

    def verify(self, client):
        """Returns the records' times, which the server chose."""
        times = {}
        for (user, namespace), expected in self.expected.items():
            reply = client.check(user, hashes=expected, namespace=namespace, include_originals=True)
            receipts = {original.index: original.receipt for original in reply.originals}
            found = [(it.name, receipts.get(index)) for index, it in enumerate(reply.verdicts)]
            assert dict(zip(expected, found, strict=True)) == expected, (user, namespace)
            times[user, namespace] = [original.record_time for original in reply.originals]
        assert client.get_stats(all_namespaces=True).entry_count == self.count()
        return times

    def count(self, only=None):
        scopes = [it for (user, _), it in self.expected.items() if only in (None, user)]
        return sum(state != ABSENT for scope in scopes for state in scope.values())

    def verify_changes(self, client):
        """A check shows neither a hold's owner nor the list of a user's namespaces."""
        for user, namespace in SCOPES:
            for owner, outcome in ("other", CommitOutcome.LOST), ("job", CommitOutcome.COMMITTED):
                options = {"namespace": namespace, "reservation_id": owner}
                assert client.commit(user, ["held"], **options) == [outcome]
        assert client.forget_user("ann", all_namespaces=True) == self.count("ann")


def digests(*texts):
    return [content_hash(text) for text in texts]


@contextlib.contextmanager
def session(version, flags, clean):
    """A client of a server, which at the end is stopped or killed."""
    with serving(version, *flags) as server:
        with Client(server.address, timeout=PATIENCE) as client:
            yield client
        if clean:
            stop_cleanly(server.process)


@pytest.mark.parametrize("fsync", ["always", "interval"])
@pytest.mark.parametrize(
    "stops",
    [("clean", "clean"), ("clean", "kill"), ("kill", "kill")],
    ids=["snapshot", "snapshot and log", "log"],
)
def test_data_directory(stops, fsync, tmp_path):
    ledger, flags = Ledger(), ["--data-dir", tmp_path / "data", "--fsync", fsync]
    with session(RELEASE, flags, clean=stops[0] == "clean") as client:
        ledger.fill(client)
    with session(RELEASE, flags, clean=stops[1] == "clean") as client:
        ledger.remove_some(client)
        times = ledger.verify(client)
    run(CURRENT.binary, "inspect", tmp_path / "data")
    # Each start must also read what the one before has made of the release's files.
    for clean in False, True:
        with session(CURRENT, flags, clean) as client:
            assert ledger.verify(client) == times
            client.check_and_reserve("passing", ["through"])
            client.forget_user("passing")
    with session(CURRENT, flags, clean=False) as client:
        assert ledger.verify(client) == times
        ledger.verify_changes(client)


@contextlib.contextmanager
def valkey(folder):
    """Yields the flags that name it. It loads the folder's dump, and writes one at the end."""
    # To Valkey, port 0 means no port. This socket keeps a free one for it.
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        port = str(placeholder.getsockname()[1])
        command = ["valkey-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder]
        with started(command, "Ready to accept") as (process, _):
            yield ["--valkey-url", f"valkey://127.0.0.1:{port}", "--valkey-timeout", "60s"]
            stop_cleanly(process)


def test_valkey_dump(tmp_path_factory):
    ledger, old, new = Ledger(), tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    with valkey(old) as flags, session(RELEASE, flags, clean=True) as client:
        ledger.fill(client)
        ledger.remove_some(client)
        times = ledger.verify(client)
    shutil.copy(old / "dump.rdb", new)
    with valkey(new) as flags, session(CURRENT, flags, clean=True) as client:
        assert ledger.verify(client) == times
        ledger.verify_changes(client)
