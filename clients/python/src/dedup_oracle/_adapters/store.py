"""What the core needs to know of a host's store."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from .. import Batch
from .settings import Adapter

# The oracle's user for rows that have none, and for locks.
NO_USER = "-"


class Row(Protocol):
    """A memory, stored or about to be."""

    @property
    def id(self) -> str: ...
    @property
    def text(self) -> str: ...


R = TypeVar("R", bound=Row)


class Store(ABC, Generic[R]):
    """A host's rows, and its rule for which memories may share one."""

    # True if the host reports success for a write that failed, so that each must be read back.
    hides_failures = False
    # True if a new memory may have the id of a stored row, which it then replaces.
    overwrites = True

    @abstractmethod
    def user(self, row: R) -> str:
        """The user under whom the oracle knows the row."""

    @abstractmethod
    def key(self, row: R) -> str:
        """One user's memories may share a row if this is equal."""

    @abstractmethod
    def fetch(self, ids: Iterable[str]) -> dict[str, R]:
        """The rows that exist now."""

    @abstractmethod
    def refresh(self, duplicates: list[tuple[R, list[R]]]) -> set[str]:
        """Gives each original the time of its copies. Returns the ids of those that it could not,
        whose copies then keep rows of their own."""

    def stands_for(self, original: R, copy: R) -> bool:
        """Whether storing `copy` would add nothing."""
        return self.user(original) == self.user(copy) and self.key(original) == self.key(copy)

    def contents(self, row: R) -> object:
        """What must stay the same for the row to answer a replayed request, as JSON."""
        return self.key(row)


def marked(text: str, marks: Mapping[str, Any]) -> str:
    """A key for the text among rows with these marks."""
    return f"{json.dumps(marks, sort_keys=True, default=str)}\0{text}"


def with_locks(adapter: Adapter, ids: Iterable[str], change: Callable[[list[str]], object]) -> None:
    """Calls `change` on the ids, in one part or more, while no other process has them locked.

    For stores without a conditional update, where a refresh could undo an edit. A lock is a hold
    in the oracle. Without the oracle there is no lock, but no duplicate to refresh for either.
    """

    def change_and_unlock(batch: Batch[str]) -> None:
        change(list(batch))
        for index in range(len(batch)):
            batch.release(index)

    adapter.client.guard(
        NO_USER,
        dict.fromkeys(ids),
        change_and_unlock,
        key="lock:{}".format,
        # A lock is never committed, so no record may stand in for the change.
        exists=lambda *_: False,
        not_written=lambda _: True,
        namespace=adapter.host.namespace,
        strict=False,
    )
