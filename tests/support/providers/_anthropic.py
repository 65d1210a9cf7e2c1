"""Anthropic Messages.

With thinking on, each reply starts with a thinking block whose signature is bound to the system
prompt, tools and messages before it. A later request that changed any of them is refused.

The rules for server tools and search results are from Anthropic's guides of those names.
"""

import hashlib
import json
from uuid import uuid4

from ._exchange import Event, Message, arguments, text_of, tokens
from ._rules import read_tools, require

_SERVER_RESULTS = {"server_tool_use": "web_search_tool_result", "mcp_tool_use": "mcp_tool_result"}
_UNMIXED = ("search_result", "tool_reference")


class AnthropicMessages:
    name = "anthropic"
    path = "/messages"

    def read(self, request):
        body = request.body
        request.tools = read_tools(body.get("tools") or [], "input_schema")
        if body.get("system"):
            request.messages.append(Message("system", text_of(body["system"])))
        _pending(body["messages"])
        for index, message in enumerate(body["messages"]):
            blocks = _blocks(message["content"])
            for block in blocks:
                if block["type"] == "text":
                    require(block["text"].strip(), "a text block is blank")
                elif block["type"] == "thinking":
                    require(
                        block["signature"] == _signature(body, index),
                        f"messages.{index}: thinking block is bound to a different conversation",
                    )
            read = _assistant if message["role"] == "assistant" else _user
            request.messages.extend(read(blocks))

    def respond(self, request, reply):
        body = request.body
        content = [
            {"type": _SERVER_RESULTS[block["type"]], "tool_use_id": block["id"], "content": []}
            for block in _pending(body["messages"])
        ]
        if (body.get("thinking") or {}).get("type", "disabled") != "disabled":
            signature = _signature(body, len(body["messages"]))
            content.append({"type": "thinking", "thinking": "Hm.", "signature": signature})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        if kind := reply.server_call:
            made = {"id": f"srvtoolu_{uuid4().hex}", "name": "web_search", "input": {"query": "x"}}
            source = {"server_name": "web"} if kind == "mcp_tool_use" else {}
            content.append({"type": kind, **made, **source})
        content += [
            {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
            for call in reply.calls
        ]
        stop = reply.ending(
            text="end_turn", calls="tool_use", cut_short="max_tokens", refused="refusal"
        )
        return {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.usage.input - reply.usage.cached,
                "cache_read_input_tokens": reply.usage.cached,
                "output_tokens": reply.usage.output,
            },
        }

    def stream(self, request, response):
        usage = response["usage"]
        started = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
        yield Event({"type": "message_start", "message": {**response, **started}})
        for index, block in enumerate(response["content"]):
            start, deltas = _split(block)
            event = {"type": "content_block_start", "index": index, "content_block": start}
            yield Event(event, len(tokens(block.get("name", ""))))
            for delta in deltas:
                yield Event({"type": "content_block_delta", "index": index, "delta": delta}, 1)
            yield Event({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": response["stop_reason"], "stop_sequence": None}
        yield Event({"type": "message_delta", "delta": stop, "usage": usage})
        yield Event({"type": "message_stop"})


def _blocks(content):
    """Give content as blocks, without cache breakpoints, which may move between requests."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in content or []]


def _signature(body, length):
    messages = [(m["role"], _blocks(m["content"])) for m in body["messages"][:length]]
    prefix = [_blocks(body.get("system")), _blocks(body.get("tools")), messages]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _pending(messages):
    """Give the server calls that wait. Only tool results may come between one and its result."""
    waiting = {}
    for message in messages:
        for block in _blocks(message["content"]):
            if waiting.pop(block.get("tool_use_id"), None) or block["type"] == "tool_result":
                continue
            require(
                not waiting or block["type"] == "tool_use",
                f"server tool use {list(waiting)} was found without a corresponding result block",
            )
            if block["type"] in _SERVER_RESULTS:
                waiting[block["id"]] = block
    return waiting.values()


def _assistant(blocks):
    require(all(block["type"] != "image" for block in blocks), "an assistant turn has an image")
    calls = [
        {"id": block["id"], "name": block["name"], "args": block["input"]}
        for block in blocks
        if block["type"] == "tool_use"
    ]
    yield Message("assistant", text_of(blocks), calls)


def _user(blocks):
    results = [block for block in blocks if block["type"] == "tool_result"]
    require(blocks[: len(results)] == results, "tool results must come first in their message")
    for result in results:
        kinds = {block["type"] for block in _blocks(result.get("content"))}
        require(len(kinds) < 2 or kinds.isdisjoint(_UNMIXED), "all blocks must be of that type")
        yield Message("tool", text_of(result.get("content")), call_id=result["tool_use_id"])
    if rest := blocks[len(results) :]:
        yield Message("user", text_of(rest))


def _split(block):
    """Give a block's empty start and the deltas that fill it."""
    if block["type"] == "thinking":
        return {**block, "thinking": "", "signature": ""}, [
            {"type": "thinking_delta", "thinking": block["thinking"]},
            {"type": "signature_delta", "signature": block["signature"]},
        ]
    if block["type"] == "text":
        deltas = [{"type": "text_delta", "text": token} for token in tokens(block["text"])]
        return {**block, "text": ""}, deltas
    if "input" not in block:  # A server tool's result comes whole.
        return block, []
    parts = tokens(arguments({"args": block["input"]})) if block["input"] else [""]
    return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in parts]
