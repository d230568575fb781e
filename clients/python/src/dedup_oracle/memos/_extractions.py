"""The second half of an async add, in which MemOS replaces raw nodes with extracted memories.

It may run in another process, so its state is an entry in the oracle, named by the raw nodes' ids:

    held       queued or running: the raw nodes stand for the request
    recorded   done: the receipt lists the rows that replace them
    absent     failed, or lost with its process: a replay is processed again
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .. import OracleError, Verdict, content_hash
from .._adapters.manifests import Manifest, load_manifest, save_manifest
from .._adapters.settings import Adapter
from .._adapters.wrapping import Call
from . import _attempts
from ._attempts import Attempt
from ._host import HOST
from ._rows import Row
from ._store import Cube

LEASE_SECONDS = 15 * 60
_NAMESPACE = HOST.requests_namespace

_log = logging.getLogger(__package__)


class ExtractionIncomplete(Exception):
    """Stops MemOS's scheduler before it deletes the raw nodes."""


@dataclass(frozen=True)
class Extraction:
    adapter: Adapter
    user: str
    name: str

    @classmethod
    def of(cls, adapter: Adapter, user: str, raw_ids: Iterable[str]) -> "Extraction":
        return cls(adapter, user, content_hash(" ".join(sorted(raw_ids))))

    def expect(self) -> None:
        """Must come before MemOS queues the work, which may then end at any moment."""
        self.adapter.client.check_and_reserve(
            self.user,
            [self._key],
            namespace=_NAMESPACE,
            lease=LEASE_SECONDS,
            reservation_id=self.name,
        )

    def finish(self, attempt: Attempt) -> None:
        try:
            if attempt.complete and attempt.rows:
                self._record(attempt.rows)
                return
            self.adapter.client.release(
                self.user, [self._key], namespace=_NAMESPACE, reservation_id=self.name
            )
            keep_raw = not attempt.complete and self._was_replayed()
        except OracleError as error:
            _log.info("dedup-oracle: an extraction was not recorded: %s", error)
            return
        if keep_raw:
            raise ExtractionIncomplete(
                "dedup-oracle: keeping the raw nodes, as their extraction failed and a replay "
                "that might have succeeded was skipped"
            )

    def live_rows(self, cube: Cube, raw: Manifest) -> list[Row] | None:
        """The rows that now stand for the request.

        `finish` settles the entry, then looks for the mark, and only then are the raw nodes
        deleted. Going through those in the opposite order leaves no gap between the two.
        """
        raw_rows = raw.live_rows(cube)
        if raw_rows:
            self.adapter.client.check_and_reserve(self.user, [self._mark], namespace=_NAMESPACE)
        reply = self.adapter.client.check(
            self.user, [self._key], namespace=_NAMESPACE, include_originals=True
        )
        if not reply.originals:
            return raw_rows if reply.verdicts == [Verdict.PENDING] else None
        successors = load_manifest(self.adapter, self.user, reply.originals[0].receipt)
        return successors.live_rows(cube) if successors else None

    @property
    def _key(self) -> str:
        return f"extraction:{self.name}"

    @property
    def _mark(self) -> str:
        return f"replayed:{self.name}"

    def _record(self, rows: list[Row]) -> None:
        self.adapter.client.commit(
            self.user,
            [self._key],
            namespace=_NAMESPACE,
            reservation_id=self.name,
            receipts=[
                save_manifest(self.adapter, self.user, Manifest.of(rows, Cube.contents)) or ""
            ],
        )

    def _was_replayed(self) -> bool:
        reply = self.adapter.client.check(self.user, [self._mark], namespace=_NAMESPACE)
        return reply.verdicts == [Verdict.DUPLICATE]


def extract(adapter: Adapter, call: Call) -> Any:
    """Wraps the reader's `fine_transfer_simple_mem`. The scheduler then stores what it returns."""
    raw_items = call["input_memories"]
    user = raw_items and (call["kwargs"].get("user_name") or raw_items[0].metadata.user_id)
    if not user:
        return call.run()
    extraction = Extraction.of(adapter, user, (item.id for item in raw_items))
    attempt = Attempt(after_write=extraction.finish)
    try:
        with _attempts.running(attempt):
            groups = call.run()
    except Exception:
        attempt.wrote([], complete=False)
        raise
    if items := [item for group in groups or () for item in group]:
        _attempts.hand_over(attempt, items)
    else:
        extraction.finish(attempt)
    return groups
