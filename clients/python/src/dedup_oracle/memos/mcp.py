"""`dedup-oracle-memos-mcp`: MemOS's own MCP server, which loads no plugins, with dedup on."""

import argparse

from ._host import HOST
from ._install import install

__all__ = ["main"]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="dedup-oracle-memos-mcp",
        description="Runs MemOS's MCP server with dedup on. It takes that server's variables.",
    )
    parser.add_argument("--transport", choices=["stdio", "http", "sse"], default="stdio")
    parser.add_argument("--host", default="localhost", help="for http and sse")
    parser.add_argument("--port", type=int, default=8000, help="for http and sse")
    options = parser.parse_args(argv)
    try:
        from memos.api.mcp_serve import MOSMCPServer
    except ImportError as error:
        parser.exit(1, f"error: {error}; run this where MemOS is installed\n")
    server = MOSMCPServer()
    try:
        install(server)
    except (TypeError, ValueError) as error:
        HOST.log.error("dedup-oracle: dedup is OFF: %s", error)
    server.run(**vars(options))
