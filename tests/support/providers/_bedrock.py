"""Bedrock Converse, which streams in Amazon's binary frames."""

import json
import re
import struct
import zlib
from itertools import pairwise

from ._exchange import Event, Message, arguments, text_of, tokens
from ._rules import read_tools, require


class BedrockConverse:
    name = "bedrock"
    path = ("/converse", "/converse-stream")
    stream_type = "application/vnd.amazon.eventstream"

    def read(self, request):
        specs = [tool["toolSpec"] for tool in request.body.get("toolConfig", {}).get("tools", [])]
        request.tools = read_tools([spec | spec["inputSchema"] for spec in specs], "json")
        turns = request.body["messages"]
        require(all(a["role"] != b["role"] for a, b in pairwise(turns)), "roles must alternate")
        for turn in turns:
            blocks = turn["content"]
            require(all(b["text"].strip() for b in blocks if "text" in b), "a text block is blank")
            for result in (block["toolResult"] for block in blocks if "toolResult" in block):
                text = text_of(result["content"])
                request.messages.append(Message("tool", text, call_id=result["toolUseId"]))
            calls = [_call(block["toolUse"]) for block in blocks if "toolUse" in block]
            if calls or text_of(blocks):
                request.messages.append(Message(turn["role"], text_of(blocks), calls))

    def respond(self, request, reply):
        content = [{"text": reply.text}] if reply.text else []
        content += [
            {"toolUse": {"toolUseId": call["id"], "name": call["name"], "input": call["args"]}}
            for call in reply.calls
        ]
        stop = reply.ending(
            text="end_turn",
            calls="tool_use",
            cut_short="max_tokens",
            refused="guardrail_intervened",
        )
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": stop,
            "usage": {
                "inputTokens": reply.usage.input,
                "outputTokens": reply.usage.output,
                "totalTokens": reply.usage.input + reply.usage.output,
            },
            "metrics": {"latencyMs": 1},
        }

    def stream(self, request, response):
        yield Event(_frame("messageStart", role="assistant"))
        for index, block in enumerate(response["output"]["message"]["content"]):
            if use := block.get("toolUse"):
                start = {"toolUse": {key: use[key] for key in ("toolUseId", "name")}}
                yield Event(_frame("contentBlockStart", contentBlockIndex=index, start=start))
                parts = tokens(arguments({"args": use["input"]}))
                deltas = [{"toolUse": {"input": part}} for part in parts]
            else:
                deltas = [{"text": token} for token in tokens(block["text"])]
            for delta in deltas:
                yield Event(_frame("contentBlockDelta", contentBlockIndex=index, delta=delta), 1)
            yield Event(_frame("contentBlockStop", contentBlockIndex=index))
        yield Event(_frame("messageStop", stopReason=response["stopReason"]))
        yield Event(_frame("metadata", usage=response["usage"], metrics=response["metrics"]))


def _frame(kind, **fields):
    def summed(data):
        return data + struct.pack(">I", zlib.crc32(data))

    string = 7  # The type of a header's value.
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name, string, len(value)) + value
        for name, value in [(b":message-type", b"event"), (b":event-type", kind.encode())]
    )
    content = headers + json.dumps(fields).encode()
    return summed(summed(struct.pack(">II", len(content) + 16, len(headers))) + content)


def _call(use):
    require(re.fullmatch(r"[A-Za-z0-9_.:-]{1,64}", use["toolUseId"]), "invalid toolUseId")
    return {"id": use["toolUseId"], "name": use["name"], "args": use["input"]}
