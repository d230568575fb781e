"""Keeps agent-memory-server from storing and returning duplicates.

Set MEMORY_VECTOR_DB_FACTORY=dedup_oracle.agent_memory.create. The server is imported only then.
"""

from ._factory import create

__all__ = ["create"]
