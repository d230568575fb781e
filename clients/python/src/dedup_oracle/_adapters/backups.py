"""The file of pruned rows: one JSON line a row, which is on disk before the row is deleted."""

import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .survey import SetupError


class Saved(NamedTuple):
    host: str
    part: Any
    id: str
    row: Any


class Backup:
    """Only ever appends, so that a second run keeps what the first saved."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not stat.S_ISREG(path.stat().st_mode):
            raise SetupError(f"{path} is not a regular file, so rows could not be put back from it")
        # It holds the memories' texts.
        self._file = open(  # noqa: SIM115
            path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)
        )
        self._file.seek(0)
        if (start := self._file.read(9)) and not b'{"host": '.startswith(start):
            self._file.close()
            raise SetupError(f"{path} holds something other than pruned rows")
        if start:
            self._file.seek(-1, os.SEEK_END)
            if self._file.read(1) != b"\n":
                self._file.write(b"\n")
        _sync_folder(path.resolve().parent)

    def save(self, rows: list[Saved]) -> None:
        try:
            self._file.write("".join(json.dumps(row._asdict()) + "\n" for row in rows).encode())
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise SetupError(f"{self._file.name}: {error}") from None

    def close(self) -> None:
        self._file.close()


def read_backup(path: Path, host: str) -> Iterator[Saved | None]:
    """None stands for a line that was cut short, before its row was deleted."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                saved = Saved(**json.loads(line))
            except (TypeError, ValueError):
                if not b'{"host": '.startswith(line.rstrip()[:9]):
                    raise SetupError(f"{path}, line {number}: not a pruned row") from None
                yield None
                continue
            if saved.host != host:
                raise SetupError(f"{path}, line {number}: a row of {saved.host}, not of {host}")
            yield saved


def _sync_folder(folder: Path) -> None:
    """So that a new file's name survives a crash too. Windows has no way to ask for that."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
