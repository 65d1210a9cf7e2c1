"""Requests and replies, in one shape for every API."""

import json
from dataclasses import dataclass, field, replace
from typing import NamedTuple

CHARACTERS_PER_TOKEN = 4


def call(name, /, **args):
    """A tool call for a reply. The server gives it an id."""
    return {"name": name, "args": args}


class Usage(NamedTuple):
    """Token counts. `input` includes `cached`."""

    input: int
    output: int
    cached: int = 0


@dataclass(frozen=True)
class Reply:
    """What the model says. Usage is four characters a token unless stated.

    A call's `args` may be a string, which is sent as it is, valid JSON or not. `cut_short`
    reports that the model hit its output limit, and `refused` that the provider stopped it.
    `server_call` is the type of a block with which Claude calls a tool that Anthropic runs. The
    next response opens with its result.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    usage: Usage | None = None
    cut_short: bool = False
    server_call: str | None = None
    refused: bool = False

    def ending(self, *, text, calls, cut_short, refused):
        """Why the model stopped, in an API's own word."""
        if self.refused or self.cut_short:
            return refused if self.refused else cut_short
        return calls if self.calls else text


@dataclass
class HttpError(Exception):
    """An error response, in the API's own shape. The clients retry 429 and 5xx by default."""

    status: int
    message: str = "Simulated error"
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Message:
    """One message of a request; `role` is system, user, assistant or tool."""

    role: str
    text: str = ""
    calls: list = field(default_factory=list)
    call_id: str | None = None


@dataclass
class Request:
    """A request as received: `raw` is its bytes, `body` the JSON, and `messages` all that the model
    would read.

    `tools` maps each name to its JSON schema. `reply` is set once the model has answered, and
    `error` if the response was an error.
    """

    api: str
    body: dict
    headers: dict
    raw: bytes = b""
    is_streamed: bool = False
    messages: list = field(default_factory=list)
    tools: dict = field(default_factory=dict)
    reply: Reply | None = None
    error: HttpError | None = None


class Event(NamedTuple):
    """A server-sent event, and how many tokens the model generates to produce it."""

    data: dict | str | bytes
    tokens: int = 0


def tokens(text):
    return [text[i : i + CHARACTERS_PER_TOKEN] for i in range(0, len(text), CHARACTERS_PER_TOKEN)]


def arguments(tool_call):
    args = tool_call["args"]
    return args if isinstance(args, str) else json.dumps(args, ensure_ascii=False)


def text_of(content):
    if isinstance(content, str):
        return content
    return "".join(block.get("text", "") for block in content or [])


def paired_in_order(messages):
    """Give ids to the calls and results of an API that pairs them by position."""
    paired, waiting = [], []
    for position, message in enumerate(messages):
        if message.role == "tool":
            paired.append(replace(message, call_id=waiting.pop(0) if waiting else None))
        else:
            calls = [{**call, "id": f"{position}.{n}"} for n, call in enumerate(message.calls)]
            waiting = [call["id"] for call in calls]
            paired.append(replace(message, calls=calls))
    return paired
