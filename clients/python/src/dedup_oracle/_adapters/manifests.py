"""The receipt of a request or an extraction: the rows that it left.

It is JSON with the rows' ids and a digest of their contents. One that outgrows a receipt is cut
into pages, each an entry of its own, and the receipt then names the pages.
"""

import json
import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from .. import content_hash
from .settings import Adapter
from .store import R, Store

_RECEIPT_BYTES = 4_096
# Room for about 100,000 ids.
_MAX_PAGES = 1_000


@dataclass(frozen=True)
class Manifest:
    ids: list[str]
    digest: str
    # The lengths of leading runs of `ids`, for a host whose rows have several roles.
    runs: list[int] = field(default_factory=list)

    @classmethod
    def of(
        cls, rows: list[R], contents: Callable[[R], object], runs: list[int] | None = None
    ) -> "Manifest":
        """`contents` is the store's method of that name."""
        digest = content_hash(json.dumps([contents(row) for row in rows]))
        return cls([row.id for row in rows], digest, runs or [])

    def live_rows(self, store: Store[R]) -> list[R] | None:
        """None if any of them has been deleted, archived or edited."""
        found = store.fetch(self.ids)
        rows = [found[row_id] for row_id in self.ids if row_id in found]
        return rows if Manifest.of(rows, store.contents, self.runs) == self else None


def save_manifest(adapter: Adapter, user: str, manifest: Manifest) -> str | None:
    """Returns the receipt, or None if there are too many rows."""
    fields = asdict(manifest)
    if not manifest.runs:
        del fields["runs"]
    text = json.dumps(fields, separators=(",", ":"))
    pages = [text[start : start + _RECEIPT_BYTES] for start in range(0, len(text), _RECEIPT_BYTES)]
    if len(pages) == 1:
        return text
    if len(pages) > _MAX_PAGES:
        return None
    name = secrets.token_hex(16)
    keys = _page_keys(name, len(pages))
    namespace = adapter.host.requests_namespace
    adapter.client.check_and_reserve(user, keys, namespace=namespace, reservation_id=name)
    adapter.client.commit(user, keys, namespace=namespace, reservation_id=name, receipts=pages)
    return json.dumps({"pages": len(pages), "name": name})


def load_manifest(adapter: Adapter, user: str, receipt: str) -> Manifest | None:
    """None if a page is gone, or the receipt is not one of ours."""
    try:
        fields = json.loads(receipt)
        if "pages" in fields:
            keys = _page_keys(fields["name"], min(fields["pages"], _MAX_PAGES))
            reply = adapter.client.check(
                user, keys, namespace=adapter.host.requests_namespace, include_originals=True
            )
            if len(reply.originals) != len(keys):
                return None
            fields = json.loads("".join(page.receipt for page in reply.originals))
        ids = [str(row_id) for row_id in fields["ids"]]
        return Manifest(ids, fields["digest"], [int(run) for run in fields.get("runs", ())])
    except (KeyError, TypeError, ValueError):
        return None


def _page_keys(name: str, count: int) -> list[str]:
    return [f"page:{name}:{number}" for number in range(count)]
