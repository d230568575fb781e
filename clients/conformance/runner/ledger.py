"""The store that the writers of the promise test share, and the judge of what they were told."""

import itertools
from collections import defaultdict

# A user and a text.
Item = tuple[str, str]


class Ledger:
    def __init__(self) -> None:
        self.stored_twice: list[Item] = []
        self._rows: dict[Item, set[str]] = defaultdict(set)
        self._clock = itertools.count()
        self._deleted_at: dict[Item, int] = {}

    def now(self) -> int:
        return next(self._clock)

    def store(self, item: Item) -> str:
        """Adds a row, and gives its id."""
        if self._rows[item]:
            self.stored_twice.append(item)
        self._rows[item].add(row := f"row {self.now()}")
        return row

    def delete(self, item: Item) -> str | None:
        """Removes a row, and gives its id. No item is deleted twice."""
        if not self._rows[item] or item in self._deleted_at:
            return None
        self._deleted_at[item] = self.now()
        self._rows[item].remove(row := min(self._rows[item]))
        return row

    def has_row(self, item: Item, row: str) -> bool:
        return row in self._rows[item]

    def had(self, item: Item, since: int) -> bool:
        """Whether the item was stored at some moment between then and now."""
        return bool(self._rows[item]) or self._deleted_at.get(item, -1) > since
