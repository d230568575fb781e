"""Stand-ins for the LLM and the embedder, behind OpenAI's HTTP API.

The LLM extracts whatever a prompt has <<between marks>>, and sees a cup in every image.
"""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .stores import TOO_LONG

DIMENSIONS = 8


class Models:
    def __init__(self):
        self.reset()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.models = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.llm_calls = 0
        self.dimensions = DIMENSIONS
        self.llm = "up"  # or "down", or "garbled"
        self.embedder = "up"  # or "down"
        self.rewords = False
        # Answers about preferences stop half way, as at a limit on tokens.
        self.cuts_preferences = False
        self.files = {}
        # These facts get a key that `rejecting_long("key")` turns away.
        self.unstorable = set()
        # The LLM answers only while this is set.
        self.gate = threading.Event()
        self.gate.set()
        # As MemOS's proxy, this server also sees any call that was meant for another host.
        self.strays = []

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def upload(self, path, text, **fields):
        """Returns messages that link to a file. MemOS reads files only from a URL."""
        self.files[f"/{path}"] = text
        file = {"filename": path.rpartition("/")[2], "file_data": f"{self.url}/{path}", **fields}
        return [{"type": "file", "file": file}]

    def chat(self, request):
        with self._lock:
            self.llm_calls += 1
            call = self.llm_calls
        self.gate.wait()
        if self.llm == "down":
            return None
        prompt = request["messages"][-1]["content"]
        if isinstance(prompt, list):
            prompt = "<<The image shows a cup>>"
        text = f"```json\n{json.dumps(self._answer(prompt, call))}\n```"
        if self.llm == "garbled":
            text = "I am sorry."
        elif self.cuts_preferences and "explicit_preference" in prompt:
            text = text[: len(text) // 2]
        return {"choices": [{"message": {"role": "assistant", "content": text}}]}

    def embed(self, request):
        if self.embedder == "down":
            return None
        digests = [hashlib.shake_128(t.encode()).digest(self.dimensions) for t in request["input"]]
        return {"data": [{"embedding": [byte / 255 for byte in digest]} for digest in digests]}

    def _answer(self, prompt, call):
        facts = re.findall(r"<<(.+?)>>", prompt)
        if "if_keyword_replace" in prompt:
            return {"if_keyword_replace": "false"}
        if "answer quality analysis" in prompt:
            verdict = {"validity": "true", "user_attitude": "dissatisfied", "key": "k", "tags": []}
            return [{**verdict, "corrected_info": facts[-1]}]
        if prompt.startswith("Operation recommendations"):
            found = re.search(r"(?s).*Memories\*\*\n(\S+): (.*?)\n.*facts\*\*\n(.*?)\n", prompt)
            update = dict(zip(("id", "old_memory", "text"), found.groups(), strict=True))
            return {"operations": [{**update, "operation": "UPDATE"}]}
        for kind in ("explicit_preference", "implicit_preference"):
            if kind in prompt:
                wishes = re.findall(r"\(\((.+?)\)\)", prompt) if kind[0] == "e" else []
                return [{kind: wish, "context_summary": "About food"} for wish in wishes]
        return {"memory list": [self._memory(fact, call) for fact in facts], "summary": "A chat"}

    def _memory(self, fact, call):
        return {
            "key": TOO_LONG if fact in self.unstorable else "key",
            "memory_type": "LongTermMemory" if fact.startswith("Long ago") else "UserMemory",
            "value": f"{fact} (wording {call})" if self.rewords else fact,
            "tags": [],
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        models = self.server.models
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = {"/chat/completions": models.chat, "/embeddings": models.embed}.get(self.path)
        if route is None:
            models.strays.append(self.requestline)
        answer = route and route(json.loads(body))
        self._reply(200 if answer else 503, json.dumps(answer or {"error": {"message": "down"}}))

    def do_GET(self):
        if text := self.server.models.files.get(self.path):
            self._reply(200, text)
        else:
            self.do_POST()

    do_HEAD = do_CONNECT = do_POST

    def _reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("X-Should-Retry", "false")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
