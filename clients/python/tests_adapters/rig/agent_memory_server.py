import importlib.util
import re
import sys
from pathlib import Path

import httpx

from . import words
from .process import PATIENCE_SECONDS, Process

FACTORY = {"MEMORY_VECTOR_DB_FACTORY": "dedup_oracle.agent_memory.create"}


def environment(folder, redis_url, oracle_address):
    """All that a server gets. It inherits no address or key, and is stock without FACTORY."""
    litellm = Path(importlib.util.find_spec("litellm").origin).parent
    return {
        "HOME": str(folder),
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "REDIS_URL": redis_url,
        "DEDUP_ORACLE_SERVER": oracle_address,
        "USE_DOCKET": "false",
        "DISABLE_AUTH": "true",
        "OPENAI_API_KEY": "unused",
        "ENABLE_NER": "false",
        "ENABLE_TOPIC_EXTRACTION": "false",
        "EXTRACTION_DEBOUNCE_SECONDS": "0",
        # Otherwise its LLM rewrites equal texts, and tests could not tell who removed one.
        "COMPACT_SEMANTIC_DUPLICATES": "false",
        "REDISVL_VECTOR_DIMENSIONS": str(words.DIMENSIONS),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "TIKTOKEN_CACHE_DIR": str(litellm / "litellm_core_utils/tokenizers"),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


class AgentMemoryServer:
    def __init__(self, folder, variables):
        command = [sys.executable, "-m", "rig.serve_agent_memory"]
        self.process = Process(command, folder / "output.log", cwd=folder, env=variables)
        port = self.process.expect(r"serving on port (\d+)\.")[1]
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_SECONDS, trust_env=False
        )

    def call(self, method, path, **options):
        """Returns once the call's background work is done."""
        answer = self.http.request(method, path, **options).raise_for_status().json()
        self.http.post("/test/settle").raise_for_status()
        return answer

    def add(self, *memories, **options):
        self.call("POST", "/v1/long-term-memory/", json={"memories": memories, **options})

    def search(self, user, text="", **options):
        body = {"text": text, "user_id": {"eq": user}, "limit": 100, **options}
        return self.call("POST", "/v1/long-term-memory/search", json=body)

    def close(self):
        self.http.close()
        self.process.stop()
        assert not re.findall(r"stray look-up of .*", self.process.output)
