"""A step that makes a call: it plays the call's callbacks, and judges its report."""

import asyncio
import re
from typing import TYPE_CHECKING, Any

from . import Json
from .driver import Driver, DriverDied
from .scenarios import fill

if TYPE_CHECKING:
    from .stage import Stage

CALLS = {
    *("filter", "guard", "idempotent", "stream"),
    *("reserve", "check", "commit", "release", "renew", "forget", "import"),
}
ARGUMENTS = {
    *("user", "namespace", "window", "strict", "lease", "wait"),
    *("hashes", "receipts", "reservation", "originals", "payload", "read"),
}
SCRIPT = {"by", "during", "meanwhile", "asked", "exists", "receipt", "result", "ends"}
EXPECTATIONS = {"fails", "gives", "gives_receipts", "writes", "places", "runs", "failed_open"}


class Call:
    def __init__(self, stage: "Stage", driver: Driver, client: str, step: Json) -> None:
        self.driver, self.id = driver, driver.new_id()
        self._stage, self._step = stage, step
        self._seen: Json = {"writes": [], "places": [], "runs": 0}

        (name, subject), *_ = step.items()
        assert not (unknown := {*step} - {name} - ARGUMENTS - SCRIPT - EXPECTATIONS), unknown
        self._call = {"id": self.id, "call": name, "client": client, "user": stage.user}
        if name == "idempotent":
            self._call |= {"key": subject, "payload": "p"}
        elif name == "stream":
            requests = [{"user": stage.user} | request for request in subject]
            self._call |= {"requests": requests, "read": len(requests)}
        elif subject is not None:
            self._call["texts"] = subject
        self._call |= {key: step[key] for key in ARGUMENTS & {*step}}
        self._call["exists"] = "exists" in step

    async def make(self) -> None:
        if "meanwhile" in self._step:
            await asyncio.gather(self._judge(), self._stage.play(self._step["meanwhile"], self))
        else:
            await self._judge()

    async def _judge(self) -> None:
        step = self._step
        try:
            report = await self.driver.call(self._call, self._answer)
        except DriverDied:
            report = {"error": "DIED"}
        if "fails" in step:
            assert re.search(step["fails"], report.get("error", ""), re.I), report
        else:
            assert "error" not in report, report["error"]
        if self._call["call"] == "filter":
            self._stage.stored += report.get("gives", [])
        seen = self._seen | report | {"gives_receipts": report.get("receipts")}
        for key in EXPECTATIONS & {*step} - {"fails"}:
            assert seen[key] == step[key], key

    async def _answer(self, question: Json) -> Json:
        step, callback = self._step, question["callback"]
        if callback == "exists":
            await self._stage.play(fill(step.get("asked", []), original=question["receipt"]))
            if step["exists"] == "fail":
                return {"end": "fail"}
            return {
                "end": "return",
                "value": [question["text"], question["receipt"]] in step["exists"],
            }
        if callback != "more":
            is_first = not self._seen["writes"]
            self._rest = iter(step.get("during", []) if is_first else [])
            self._texts = question.get("texts", [])
        if callback == "write":
            self._seen["writes"].append(self._texts)
            self._seen["places"].append(question["places"])
        for inner in self._rest:
            if "settle" in inner:
                return {"end": "more", "settle": self._settle(inner["settle"])}
            await self._stage.play([inner], self)
        return self._end(callback)

    def _settle(self, receipts: dict[str, str | None]) -> list[tuple[int, str | None]]:
        return [(self._texts.index(text), receipt) for text, receipt in receipts.items()]

    def _end(self, callback: str) -> Json:
        step = self._step
        answer: dict[str, Any] = {"end": step.get("ends", "return")}
        self._stage.stored += self._texts
        if callback == "run":
            self._seen["runs"] += 1
            self._stage.stored.append(self._call["key"])
            answer["value"] = step.get("result", "ran again")
        if "receipt" in step:
            receipts = (fill(step["receipt"], text=text) for text in self._texts)
            answer["settle"] = list(enumerate(receipts))
        return answer
