"""OpenAI Chat Completions.

A model named `thinker` thinks as DeepSeek and Kimi do, and wants `reasoning_content` back on every
assistant message. Any other model refuses that field, as strict servers do.
"""

from uuid import uuid4

from ._exchange import Event, Message, arguments, text_of, tokens
from ._rules import parse_arguments, read_tools, require


class ChatCompletions:
    name = "chat"
    path = "/chat/completions"

    def read(self, request):
        definitions = [tool["function"] for tool in request.body.get("tools") or []]
        request.tools = read_tools(definitions, "parameters")
        request.messages = [_message(message) for message in request.body["messages"]]
        for message in request.body["messages"]:
            if request.body["model"] != "thinker":
                require("reasoning_content" not in message, "reasoning_content is not permitted")
            elif message["role"] == "assistant":
                require(message.get("reasoning_content"), "reasoning_content must be passed back")

    def respond(self, request, reply):
        message = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if request.body["model"] == "thinker":
            message["reasoning_content"] = "Hm."
        if reply.calls:
            message["tool_calls"] = [
                {
                    "id": call["id"],
                    "type": "function",
                    "function": {"name": call["name"], "arguments": arguments(call)},
                }
                for call in reply.calls
            ]
        finish = reply.ending(
            text="stop", calls="tool_calls", cut_short="length", refused="content_filter"
        )
        return {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion",
            "created": 1,
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": reply.usage.input,
                "completion_tokens": reply.usage.output,
                "total_tokens": reply.usage.input + reply.usage.output,
                "prompt_tokens_details": {"cached_tokens": reply.usage.cached},
            },
        }

    def stream(self, request, response):
        head = {key: response[key] for key in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"

        def chunk(delta, finish=None):
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        [choice] = response["choices"]
        yield Event(chunk({"role": "assistant", "content": None}))
        if thought := choice["message"].get("reasoning_content"):
            yield Event(chunk({"reasoning_content": thought}), 1)
        for token in tokens(choice["message"]["content"] or ""):
            yield Event(chunk({"content": token}), 1)
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            function = call["function"]
            start = {**call, "index": index, "function": {**function, "arguments": ""}}
            yield Event(chunk({"tool_calls": [start]}), len(tokens(function["name"])))
            for token in tokens(function["arguments"]):
                part = {"index": index, "function": {"arguments": token}}
                yield Event(chunk({"tool_calls": [part]}), 1)
        yield Event(chunk({}, choice["finish_reason"]))
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield Event({**head, "choices": [], "usage": response["usage"]})
        yield Event("[DONE]")


def _message(message):
    calls = [
        {
            "id": call["id"],
            "name": call["function"]["name"],
            "args": parse_arguments(call["function"]["arguments"]),
        }
        for call in message.get("tool_calls") or []
    ]
    role = "system" if message["role"] == "developer" else message["role"]
    return Message(role, text_of(message.get("content")), calls, message.get("tool_call_id"))
