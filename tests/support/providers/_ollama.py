"""Ollama's own chat API, which streams lines of JSON and pairs results with calls by order."""

from ._exchange import Event, Message, paired_in_order, tokens
from ._rules import read_tools


class OllamaChat:
    name = "ollama"
    path = "/api/chat"
    stream_type = "application/x-ndjson"

    def read(self, request):
        definitions = [tool["function"] for tool in request.body.get("tools") or []]
        request.tools = read_tools(definitions, "parameters")
        request.messages = paired_in_order(map(_message, request.body["messages"]))

    def respond(self, request, reply):
        calls = [{"function": {"name": c["name"], "arguments": c["args"]}} for c in reply.calls]
        return {
            "model": request.body["model"],
            "message": {"role": "assistant", "content": reply.text, "tool_calls": calls},
            "done": True,
            "done_reason": "length" if reply.cut_short else "stop",
            "prompt_eval_count": reply.usage.input,
            "eval_count": reply.usage.output,
        }

    def stream(self, request, response):
        def part(**fields):
            message = {"role": "assistant", "content": "", **fields}
            return {"model": response["model"], "message": message, "done": False}

        for token in tokens(response["message"]["content"]):
            yield Event(part(content=token), 1)
        for call in response["message"]["tool_calls"]:
            yield Event(part(tool_calls=[call]), 1)
        yield Event({**response, "message": part()["message"]})


def _message(message):
    functions = (call["function"] for call in message.get("tool_calls") or [])
    calls = [{"name": function["name"], "args": function["arguments"]} for function in functions]
    return Message(message["role"], message.get("content", ""), calls)
