"""A scripted model on loopback. It speaks Anthropic Messages, OpenAI Responses and Gemini.

A script has lanes, each a marker and a list of steps. A request goes to the lane whose marker comes last
in its user text, so a helper's prompt selects a lane of its own. Each request takes the lane's next
step, and the last one repeats. A request without tools is the CLI's own, and gets a stock answer.
"""

import itertools
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
_serial = itertools.count(1)


@dataclass
class Call:
    name: str
    # Text is for a tool that takes no JSON.
    arguments: Json | str
    namespace: str | None = None


@dataclass
class Step:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    # Runs while the CLI waits for this answer.
    meanwhile: Callable[[], object] | None = None
    # An HTTP error in place of an answer.
    status: int | None = None


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lanes: dict[str, list[Step]] = {}
        # The conversation as each request of a lane gave it, in JSON.
        self.heard: dict[str, list[str]] = {}
        # The key or token of each request for an answer.
        self.credentials: list[str] = []
        # Answers a request to /oauth/token with a status and a body.
        self.refresh: Callable[[Json], tuple[int, Json]] = lambda _: (404, {})
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, marker: str, steps: list[Step]) -> list[str]:
        """Sets a lane, and returns the list that will hold what it hears."""
        self.lanes[marker], self.heard[marker] = steps, []
        return self.heard[marker]

    def next_step(self, body: Json) -> Step:
        items = body.get("messages") or body.get("input") or body.get("contents") or []
        text = "\n".join(user_texts(items))
        offset, lane = max(((text.rfind(marker), marker) for marker in self.lanes), default=(-1, ""))
        talk = [item for item in items if item.get("type") != "additional_tools"]
        # At a terminal Codex also asks for a title, with the prompt and the tools of the turn.
        if offset < 0 or "task title" in text or not (body.get("tools") or len(talk) < len(items)):
            return Step("A stock answer.")
        with self.lock:
            self.heard[lane].append(json.dumps(talk))
            return self.lanes[lane][min(len(self.heard[lane]), len(self.lanes[lane])) - 1]


def user_texts(items: list[Json]) -> Iterator[str]:
    for item in items:
        if item.get("role") == "user" or item.get("type") == "agent_message":
            content = item.get("content", item.get("parts")) or []
            if isinstance(content, str):
                yield content
            else:
                yield from (part.get("text") or part.get("encrypted_content") or "" for part in content)


def new_id(prefix: str) -> str:
    return f"{prefix}_mock{next(_serial):04}"


def anthropic(step: Step) -> Iterator[Json]:
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": message | {"usage": {"input_tokens": 9, "output_tokens": 1}}}
    blocks: list[tuple[Json, Json]] = []
    if step.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}))
    for call in step.calls:
        start: Json = {"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if step.calls else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 9}}
    yield {"type": "message_stop"}


def openai(step: Step) -> Iterator[Json]:
    response = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    items: list[Json] = []
    if step.text:
        content = [{"type": "output_text", "text": step.text}]
        items.append({"type": "message", "role": "assistant", "id": new_id("msg"), "content": content})
    for call in step.calls:
        item = {"call_id": new_id("call"), "name": call.name, "namespace": call.namespace}
        if isinstance(call.arguments, str):
            items.append(item | {"type": "custom_tool_call", "input": call.arguments})
        else:
            items.append(item | {"type": "function_call", "arguments": json.dumps(call.arguments)})
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    usage = {"input_tokens": 9, "output_tokens": 9, "total_tokens": 18}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def gemini(step: Step) -> Json:
    parts: list[Json] = [{"text": step.text}] if step.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in step.calls]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 9, "totalTokenCount": 18},
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Model

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""

    def send(self, status: int, text: str, kind: str = "application/json") -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        self.send(404, "")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
        if self.path == "/oauth/token":
            status, answer = self.server.refresh(body)
            self.send(status, json.dumps(answer))
            return
        if "count_tokens" in self.path or "countTokens" in self.path:
            self.send(200, json.dumps({"input_tokens": 9, "totalTokens": 9}))
            return
        headers = (self.headers.get(name) for name in ("x-api-key", "x-goog-api-key", "authorization"))
        self.server.credentials.append(next(filter(None, headers), "").removeprefix("Bearer "))
        step = self.server.next_step(body)
        if step.meanwhile:
            step.meanwhile()
        if step.status:
            error = {"type": "error", "code": step.status, "message": step.text}
            self.send(step.status, json.dumps({"type": "error", "error": error}))
        elif ":streamGenerateContent" in self.path:
            self.send(200, f"data: {json.dumps(gemini(step))}\n\n", "text/event-stream")
        elif ":generateContent" in self.path:
            self.send(200, json.dumps(gemini(step)))
        else:
            events = anthropic(step) if "/messages" in self.path else openai(step)
            stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
            self.send(200, stream, "text/event-stream")
