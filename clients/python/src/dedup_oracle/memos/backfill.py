"""`dedup-oracle-memos`: brings an existing MemOS database or cube under dedup."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .._adapters import command
from .._adapters.settings import Adapter
from .._adapters.survey import SetupError, Source
from .._adapters.wrapping import Unrecognised
from ._databases import open_database
from ._host import HOST
from ._install import require_known_memos
from ._rows import Row
from ._sources import General, Graph

__all__ = ["main"]


def main(argv: list[str] | None = None) -> int:
    parser = command.new_parser(
        HOST,
        "It also stamps content_hash on a database's nodes. The database, MOS_DEDUP_WINDOW_DAYS "
        "and MOS_DEDUP_SCOPE are read from MemOS's own variables, and from ./.env if there is one.",
    )
    parser.add_argument(
        "--cube",
        type=Path,
        metavar="CONFIG",
        help="the config.json of a general_text cube, to work on in place of the database",
    )
    return command.run(HOST, parser.parse_args(argv), _open, _load_environment)


def _load_environment() -> None:
    # In MemOS too, the file wins over the environment.
    command.require("dotenv").load_dotenv(".env", override=True)


@contextmanager
def _open(options: argparse.Namespace, adapter: Adapter) -> Iterator[Source[Row]]:
    per_session = adapter.settings.per_session
    if options.cube:
        memory = _open_general(options.cube)
        with closing(memory.vector_db.client):
            _check_version(options)
            yield General(memory, per_session)
    else:
        with closing(open_database()) as database:
            _check_version(options)
            yield Graph(database, per_session, options.dry_run)


def _check_version(options: argparse.Namespace) -> None:
    try:
        if options.prune or options.restore:
            require_known_memos()
    except Unrecognised as error:
        raise SetupError(f"MemOS is not recognised: {error}") from None


def _open_general(path: Path) -> Any:
    configs = command.require("memos.configs.mem_cube")
    try:
        config = configs.GeneralMemCubeConfig.from_json_file(str(path)).text_mem
        if config.backend == "general_text":
            return command.require("memos.memories.factory").MemoryFactory.from_config(config)
    except Exception as error:
        # Later lines may quote a key or a password.
        cause = str(error).partition("\n")[0]
        raise SetupError(f"the cube of {path} cannot be opened: {cause}") from None
    raise SetupError(f"{path} is of a {config.backend} cube; --cube is for general_text")
