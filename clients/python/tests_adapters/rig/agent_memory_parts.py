"""What agent-memory-server runs on in the tests.

Its own default back end keeps real hashes in Valkey. Valkey lacks Redis's query engine, so a scan
answers the back end's queries. The embedder and the LLM are stand-ins too.
"""

import json
import os
import re
import types

import numpy
from agent_memory_server.llm import LLMClient
from agent_memory_server.llm.embeddings import LiteLLMEmbeddings
from agent_memory_server.memory_vector_db import RedisVLMemoryVectorDatabase
from agent_memory_server.memory_vector_db_factory import _build_redis_schema
from redis.asyncio import Redis
from redisvl.index import AsyncSearchIndex
from redisvl.query import FilterQuery, RangeQuery

from . import words

# Returns the hashes whose fields have the values that ARGV lists after the pattern.
_SCAN = """
local rows = {}
for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
  local matches = true
  for i = 2, #ARGV, 2 do matches = matches and redis.call('HGET', key, ARGV[i]) == ARGV[i + 1] end
  if matches then rows[#rows + 1] = redis.call('HGETALL', key) end
end
return rows
"""


class ScanningIndex(AsyncSearchIndex):
    """Knows filters for equal tags, and searches by vector."""

    @classmethod
    def from_dict(cls, schema, redis_url):
        # A scan of thousands of rows takes longer than the default time-out.
        client = Redis.from_url(redis_url, socket_timeout=None)
        return super().from_dict(schema, redis_client=client)

    async def exists(self):
        return True

    async def query(self, query):
        tags = re.findall(r"@(\w+):\{((?:\\.|[^\\}])*)\}", str(query.filter))
        assert len(tags) == len(re.findall(r"(?<!\\)@", str(query.filter))), query.filter
        tags = {name: re.sub(r"\\(.)", r"\1", value) for name, value in tags}
        rows = await self._rows(tags)
        if not isinstance(query, FilterQuery):
            wanted = numpy.array(query._vector)
            for row in rows:
                vector = numpy.frombuffer(row["vector"], numpy.float32)
                cosine = vector @ wanted / numpy.linalg.norm(vector) / numpy.linalg.norm(wanted)
                row["vector_distance"] = max(0.0, round(float(1 - cosine), 6))
            rows.sort(key=lambda row: row["vector_distance"])
        if isinstance(query, RangeQuery):
            rows = [row for row in rows if row["vector_distance"] <= query.distance_threshold]
        return rows[: query._num_results]

    async def _rows(self, tags):
        if "id_" in tags:
            hashes = [(await self.client.hgetall(self.key(tags["id_"]))).items()]
        else:
            pairs = [word for pair in tags.items() for word in pair]
            flat = await self.client.eval(_SCAN, 0, self.key("*"), *pairs)
            hashes = [zip(row[::2], row[1::2], strict=True) for row in flat]
        rows = [{k.decode(): v if k == b"vector" else v.decode() for k, v in h} for h in hashes]
        found = [row for row in rows if "id_" in row and tags.items() <= row.items()]
        return sorted(found, key=lambda row: row["id_"])


class OtherDatabase(RedisVLMemoryVectorDatabase):
    """The adapter knows only this one's interface, as with any back end of a user's."""


def other_back_end(embeddings):
    index = ScanningIndex.from_dict(_build_redis_schema(), os.environ["REDIS_URL"])
    return OtherDatabase(index, embeddings)


async def _embed_documents(_, texts):
    return [words.embed(text) for text in texts]


async def _embed_query(_, text):
    return words.embed(text)


async def _complete(model, messages, **_):
    """Merges memories into the first of them, and extracts what is <<between marks>>."""
    prompt = messages[-1]["content"]
    if "memory merging assistant" in prompt:
        return types.SimpleNamespace(content=re.search(r"1: (.*)", prompt)[1])
    facts = [{"type": "semantic", "text": text} for text in re.findall(r"<<(.+?)>>", prompt)]
    return types.SimpleNamespace(content=json.dumps({"memories": facts}))


def stand_in():
    from agent_memory_server import memory_vector_db_factory

    memory_vector_db_factory.AsyncSearchIndex = ScanningIndex
    LiteLLMEmbeddings.aembed_documents = _embed_documents
    LiteLLMEmbeddings.aembed_query = _embed_query
    LLMClient.create_chat_completion = staticmethod(_complete)
