"""The HTTP side: routing, the script and simulated latency."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from ._anthropic import AnthropicMessages
from ._bedrock import BedrockConverse
from ._chat import ChatCompletions
from ._checks import answer_to, entries_of
from ._exchange import HttpError, Reply, Request, Usage, arguments, tokens
from ._gemini import GeminiContent
from ._interactions import GeminiInteractions
from ._ollama import OllamaChat
from ._responses import Responses
from ._rules import check_history, require


class ModelServer:
    """A scripted model behind HTTP on 127.0.0.1, for use in a `with` block.

    Args:
        replies: A list of replies, used in order, or a function that answers every request.
            A request that is refused uses none, and one too many gets a 400.
        verdicts: How checks are answered: a dict by tool name, where `"*"` serves all other
            tools, or one reply for them all. With None, a check is a request like any other.
        first_token: Simulated seconds before the first token.
        tokens_per_second: Simulated speed of generation; None is instant.

    Attributes:
        requests: Every `Request` so far, refused ones too.
        checks: The requests that `verdicts` answered. They are not among the `requests`.
        replies: What is left of the list. A test may extend it.
    """

    def __init__(self, replies=(), *, verdicts=None, first_token=0.0, tokens_per_second=None):
        self.requests = []
        self.checks = []
        self.verdicts = verdicts
        self.replies = deque(() if callable(replies) else replies)
        self.first_token = first_token
        self.tokens_per_second = tokens_per_second
        self._script = replies if callable(replies) else self._next_reply
        self._apis = [ChatCompletions(), Responses(), AnthropicMessages()]
        self._apis += [BedrockConverse(), GeminiContent(), GeminiInteractions(), OllamaChat()]

    def __enter__(self):
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self._thread = threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True)
        self._thread.start()
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.url}/v1"
        self.env = {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_BASE": self.openai_url,
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_URL": self.url,
            "ANTHROPIC_API_KEY": "test",
        }
        return self

    def __exit__(self, *exc_info):
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()

    def _next_reply(self, request):
        require(self.replies, "the script has no reply left")
        return self.replies.popleft()

    def _verdict(self, request):
        is_by_name = isinstance(self.verdicts, dict)
        return answer_to(request, self.verdicts) if is_by_name else self.verdicts

    def _answer(self, path, headers, raw):
        """Give the API, the request and the response, or raise an `HttpError`."""
        api = next((api for api in self._apis if path.endswith(api.path)), None)
        if api is None:
            raise HttpError(404, f"no such endpoint: {path}")
        body = json.loads(raw)
        is_streamed = bool(body.get("stream")) or "stream" in path.lower()
        request = Request(api.name, body, headers, raw, is_streamed)
        try:
            api.read(request)
            check_history(request.messages)
        except HttpError as error:
            request.error = error
        is_check = self.verdicts is not None and request.messages and entries_of(request)
        (self.checks if is_check else self.requests).append(request)
        if request.error:
            raise request.error
        try:
            request.reply = _complete(self._verdict if is_check else self._script, request)
        except HttpError as error:
            request.error = error
            raise
        return api, request, api.respond(request, request.reply)

    def _wait(self, started, generated):
        # Waiting for a deadline keeps the errors of many short sleeps from adding up.
        generation = generated / self.tokens_per_second if self.tokens_per_second else 0
        if (delay := started + self.first_token + generation - time.monotonic()) > 0:
            time.sleep(delay)


def _complete(reply, request):
    """Turn any form of reply into a `Reply` with call ids and usage."""
    while callable(reply):
        reply = reply(request)
    if isinstance(reply, HttpError):
        raise reply
    if not isinstance(reply, Reply):
        reply = Reply(text=reply) if isinstance(reply, str) else Reply(calls=reply)
    calls = [{**call, "id": call.get("id") or uuid4().hex[:9]} for call in reply.calls]
    read = [json.dumps(request.body.get("tools") or [])]
    for message in request.messages:
        read += _texts(message.text, message.calls)
    usage = reply.usage or Usage(_count(read), _count(_texts(reply.text, calls)))
    return replace(reply, calls=calls, usage=usage)


def _texts(text, calls):
    return [text, *(call["name"] for call in calls), *map(arguments, calls)]


def _count(texts):
    return sum(len(tokens(text)) for text in texts)


class _Http(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        with suppress(ConnectionError):  # A client may leave, or be killed, at any time.
            self._serve(self.server.model, time.monotonic())

    def _serve(self, model, started):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            api, request, response = model._answer(self.path.partition("?")[0], headers, raw)
        except HttpError as error:
            kind = "invalid_request_error" if error.status < 500 else "api_error"
            problem = {"type": "error", "error": {"type": kind, "message": error.message}}
            self._send_json(error.status, problem, error.headers)
            return
        if request.is_streamed:
            kind = getattr(api, "stream_type", "text/event-stream")
            self._send_events(api.stream(request, response), model, started, kind)
        else:
            model._wait(started, request.reply.usage.output)
            self._send_json(200, response, {})

    def _send_json(self, status, document, headers):
        payload = json.dumps(document).encode()
        self._start(status, "application/json", {"Content-Length": len(payload), **headers})
        self.wfile.write(payload)

    def _send_events(self, events, model, started, content_type):
        self._start(200, content_type, {})
        generated = 0
        for data, cost in events:
            generated += cost
            model._wait(started, generated)
            if isinstance(data, bytes):
                self.wfile.write(data)
                continue
            if content_type.endswith("ndjson"):
                event = json.dumps(data)
            elif isinstance(data, str):
                event = f"data: {data}\n"
            else:
                name = f"event: {data['type']}\n" if "type" in data else ""
                event = f"{name}data: {json.dumps(data)}\n"
            self.wfile.write(f"{event}\n".encode())

    def _start(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *args):
        pass
