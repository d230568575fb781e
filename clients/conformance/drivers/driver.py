"""The Python clients' driver: `driver.py sync` or `driver.py async`. See ../README.md."""

import asyncio
import contextlib
import inspect
import itertools
import json
import logging
import re
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timezone
from typing import Any

from dedup_oracle import AsyncClient, Client, DedupError, NotWritten, OracleError, Record

Json = dict[str, Any]

IS_ASYNC = sys.argv[1] == "async"
clients: dict[str, Any] = {}
tasks: dict[int, asyncio.Task[None]] = {}
questions: dict[int, Future[Json]] = {}
question_numbers = itertools.count()
threads = ThreadPoolExecutor(200)
output = logging.StreamHandler(sys.stdout)


class CallbackError(Exception):
    name = ""


def emit(message: Json) -> None:
    with output.lock:
        sys.stdout.write(f"{json.dumps(message)}\n")
        sys.stdout.flush()


# Both clients are driven by the same coroutines. With the sync one they never suspend.
async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def run_blocking(coroutine: Coroutine[Any, Any, Any]) -> Any:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def callback(function: Callable[..., Any]) -> Callable[..., Any]:
    return function if IS_ASYNC else lambda *arguments: run_blocking(function(*arguments))


async def ask(call: Json, name: str, **details: Any) -> Json:
    number = next(question_numbers)
    answer = questions[number] = Future()
    emit({"id": call["id"], "question": number, "callback": name, **details})
    return await asyncio.shield(asyncio.wrap_future(answer)) if IS_ASYNC else answer.result()


def ending(answer: Json, name: str = "WRITE_FAILED") -> Any:
    if answer["end"] == "return":
        return answer.get("value")
    error = (NotWritten if answer["end"] == "not_written" else CallbackError)("private words")
    error.name = name
    raise error


def options(call: Json, *names: str) -> Json:
    spelling = {"reservation": "reservation_id", "originals": "include_originals"}
    names = ("namespace", "window", "strict", "lease", "wait", "hashes", *spelling, *names)
    return {spelling.get(name, name): call[name] for name in names if name in call}


def names_of(members: list[Any]) -> list[str]:
    return [member.name.lower() for member in members]


async def guard(client: Any, call: Json) -> Json:
    async def write(batch: Any) -> None:
        answer = await ask(call, "write", texts=batch, places=batch.places)
        while True:
            for index, receipt in answer.get("settle", []):
                batch.release(index) if receipt is None else batch.commit(index, receipt)
            if answer["end"] != "more":
                return ending(answer)
            answer = await ask(call, "more")

    async def exists(text: str, receipt: str) -> bool:
        return ending(await ask(call, "exists", text=text, receipt=receipt), "EXISTS_FAILED")

    given = options(call) | {"exists": callback(exists) if call.get("exists") else None}
    outcomes = await resolved(client.guard(call["user"], call["texts"], callback(write), **given))
    statuses = names_of([outcome.status for outcome in outcomes])
    return {"gives": statuses, "receipts": [outcome.receipt for outcome in outcomes]}


async def stream(client: Any, call: Json) -> Json:
    answers = []
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context if IS_ASYNC else stack.enter_context
        stream = await resolved(enter(client.check_and_reserve_stream()))
        for request in call["requests"]:
            stream.send(request["user"], request["texts"], **options(request))
        for _ in range(call["read"]):
            try:
                answers.append(names_of((await resolved(stream.receive())).verdicts))
            except OracleError as error:
                if error.code.name != "INVALID_ARGUMENT":
                    raise
                answers.append(error.reason)
        await ask(call, "leave")
    return {"gives": answers}


async def make(client: Any, call: Json) -> Json:
    async def run() -> Any:
        return ending(await ask(call, "run"))

    def invoke(method: str, *arguments: Any, **extra: Any) -> Any:
        arguments = arguments or ([call["texts"]] if "texts" in call else [])
        return resolved(getattr(client, method)(call["user"], *arguments, **options(call), **extra))

    match call["call"]:
        case "connect":
            given = options(call, "token", "timeout")
            clients[call["client"]] = (AsyncClient if IS_ASYNC else Client)(
                call["address"], **given
            )
            await resolved(client and client.close())
            return {}
        case "guard":
            return await guard(client, call)
        case "stream":
            return await stream(client, call)
        case "idempotent":
            gives = await invoke("idempotent", call["key"], call["payload"], callback(run))
        case "reserve" | "check" as name:
            reply = await invoke(name.replace("reserve", "check_and_reserve"))
            found = {original.index: original.receipt for original in reply.originals}
            receipts = [found.get(index) for index in range(len(reply.verdicts))]
            return {"gives": names_of(reply.verdicts), "receipts": receipts}
        case "commit":
            gives = names_of(await invoke("commit", receipts=call.get("receipts")))
        case "forget":
            gives = await invoke("forget", if_receipts=call.get("receipts"))
        case "import":
            records = [Record(digest, datetime.now(timezone.utc)) for digest in call.pop("hashes")]
            gives = (await invoke("import_records", records)).imported_count
        case name:
            gives = await invoke(name)
    return {"gives": gives}


def describe(error: BaseException) -> str:
    match error:
        case OracleError():
            return str(error)
        case DedupError():
            return f"{re.sub('(?<=.)(?=[A-Z])', '_', type(error).__name__).upper()} {error}"
        case CallbackError() | NotWritten():
            return error.name
        case TypeError() | ValueError():
            return f"INVALID_ARGUMENT {error}"
    return "CANCELLED" if isinstance(error, asyncio.CancelledError) else repr(error)


async def start(call: Json) -> None:
    client = clients.get(call["client"])
    try:
        report = await make(client, call)
    except (Exception, asyncio.CancelledError) as error:
        report = {"error": describe(error)}
    tasks.pop(call["id"], None)
    emit({"id": call["id"], **report, "failed_open": client and client.fail_open_count})


async def main() -> None:
    logging.getLogger("dedup_oracle").addHandler(output)
    emit({"features": ["untyped_results", *["cancel_guard", "cancel_filter"] * IS_ASYNC]})
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        for message in json.loads(line):
            if "answer" in message:
                questions.pop(message["answer"]).set_result(message)
            elif "cancel" in message:
                await asyncio.sleep(0)  # A task that has not begun would report nothing.
                if task := tasks.get(message["cancel"]):
                    task.cancel()
            elif IS_ASYNC:
                tasks[message["id"]] = asyncio.create_task(start(message))
            else:
                threads.submit(run_blocking, start(message))


asyncio.run(main())
