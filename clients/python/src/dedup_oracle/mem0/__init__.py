"""Keeps mem0 from storing and returning duplicates. mem0 is imported only by `install`."""

from ._install import install

__all__ = ["install"]
