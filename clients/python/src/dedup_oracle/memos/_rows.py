"""A memory, stored or about to be, and the rule for which memories may share a row."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .. import content_hash
from .._adapters.store import marked

_FACT_TYPES = ("LongTermMemory", "UserMemory")
# These types are searched on their own, and keep their substance beside the text.
_FIELDS_BY_TYPE = {
    "PreferenceMemory": ("preference", "preference_type"),
    "RawFileMemory": (),
    "ToolSchemaMemory": (),
    "ToolTrajectoryMemory": ("correctness", "experience", "tool_used_status"),
}
# Searches and deletes select by these, so one row cannot serve two of their values.
_OWNER_FIELDS = ("agent_id", "app_id", "manager_user_id", "project_id", "file_id", "source_doc_id")


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    metadata: Mapping[str, Any]
    has_embedding: bool

    @classmethod
    def of_item(cls, item: Any) -> "Row":
        metadata = item.metadata.model_dump(exclude_none=True, exclude={"embedding"})
        return cls(item.id, item.memory, metadata, bool(getattr(item.metadata, "embedding", None)))

    @classmethod
    def of_node(cls, node: Mapping[str, Any]) -> "Row":
        metadata = dict(node["metadata"])
        has_embedding = bool(metadata.pop("embedding", None))
        return cls(node["id"], node["memory"], metadata, has_embedding)

    @property
    def memory_type(self) -> str:
        return str(self.metadata.get("memory_type"))

    @property
    def is_active(self) -> bool:
        return self.metadata.get("status") == "activated"

    @property
    def is_raw(self) -> bool:
        """A raw node holds unextracted text. In an async add, MemOS deletes it soon after."""
        return "mode:fast" in self._tags

    @property
    def can_be_shared(self) -> bool:
        """Skills are updated by id, so each keeps its own."""
        shared_type = self.memory_type in _FACT_TYPES or self.memory_type in _FIELDS_BY_TYPE
        return shared_type and self.is_active and bool(self.text)

    def field(self, name: str) -> Any:
        """Neo4j moves the fields of `info` up a level; PostgreSQL does not."""
        info = self.metadata.get("info")
        nested = info.get(name) if isinstance(info, Mapping) else None
        return self.metadata.get(name) or nested

    def key(self, user: str, per_session: bool) -> str:
        """One user's memories may share a row if this is equal. For a plain fact: the text."""
        names = [*_OWNER_FIELDS, *_FIELDS_BY_TYPE.get(self.memory_type, ())]
        if per_session:
            names.append("session_id")
        if self.field("user_id") != user:
            names.append("user_id")
        if self.memory_type not in _FACT_TYPES:
            names.append("memory_type")
        marks = {name: _decoded(value) for name in names if (value := self.field(name))}
        if files := sorted(set(self._files())):
            marks["files"] = files
        # Chunks form a chain, so a passage that a file repeats needs a row at each place.
        if self.memory_type == "RawFileMemory":
            marks["chunk"] = [tag for tag in self._tags if str(tag).startswith("chunk:")]
        return marked(self.text, marks) if marks else self.text

    @property
    def _tags(self) -> list[str]:
        return list(self.metadata.get("tags") or ())

    def _files(self) -> Iterator[str]:
        yield from map(str, self.metadata.get("file_ids") or ())
        for source in _decoded(self.metadata.get("sources") or []):
            if not isinstance(source, Mapping):
                continue
            # MemOS cannot decode a source that it reads from Neo4j, and wraps it in a new one.
            inner = _decoded(source.get("content")) if source.get("type") == "doc" else None
            if isinstance(inner, Mapping) and inner.get("type") in ("file", "image"):
                source = inner
            if path := source.get("doc_path"):
                yield str(path)
            # Files without an id may have one name, such as "notes.md".
            file = source.get("file_info") or {}
            if (location := file.get("file_data")) and not file.get("file_id"):
                yield content_hash(str(location))
            if source.get("type") == "image":
                yield content_hash(str(source.get("content")))


def _decoded(value: Any) -> Any:
    """Undoes the stores' JSON encoding of nested values, which Neo4j's applies twice."""
    if isinstance(value, list):
        return [_decoded(element) for element in value]
    if isinstance(value, str) and value.startswith(("{", '"')):
        try:
            return _decoded(json.loads(value))
        except (ValueError, RecursionError):
            return value
    return value
