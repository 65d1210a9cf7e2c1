"""OpenAI Responses, with the conversations that it stores for `previous_response_id`."""

from uuid import uuid4

from ._exchange import Event, Message, arguments, text_of, tokens
from ._rules import parse_arguments, read_tools, require

# Where each kind of call holds its input. A custom tool takes free text.
_INPUT_KEYS = {"function_call": "arguments", "custom_tool_call": "input"}


class Responses:
    name = "responses"
    path = "/responses"

    def __init__(self):
        self._stored = {}

    def read(self, request):
        request.tools = read_tools(request.body.get("tools") or [], "parameters")
        messages = request.messages
        if instructions := request.body.get("instructions"):
            messages.append(Message("system", instructions))
        kinds = {}
        for item in self._items(request.body):
            kind = item.get("type", "message")
            if kind == "message":
                role = "system" if item["role"] == "developer" else item["role"]
                messages.append(Message(role, text_of(item["content"])))
            elif kind in _INPUT_KEYS:
                kinds[item["call_id"]] = kind
                if not messages or messages[-1].role != "assistant":
                    messages.append(Message("assistant"))
                args = parse_arguments(item[_INPUT_KEYS[kind]])
                messages[-1].calls.append(
                    {"id": item["call_id"], "name": item["name"], "args": args}
                )
            elif (answered := kind.removesuffix("_output")) in _INPUT_KEYS:
                made = kinds.get(item["call_id"], answered)
                require(made == answered, f"no tool output found for {made} {item['call_id']}")
                messages.append(Message("tool", text_of(item["output"]), call_id=item["call_id"]))

    def respond(self, request, reply):
        custom = [t["name"] for t in request.body.get("tools") or [] if t["type"] == "custom"]
        output = [
            {
                "type": (kind := "custom_tool_call" if call["name"] in custom else "function_call"),
                "id": f"fc_{uuid4().hex}",
                "call_id": call["id"],
                "name": call["name"],
                _INPUT_KEYS[kind]: arguments(call),
                "status": "completed",
            }
            for call in reply.calls
        ]
        if reply.text or not reply.calls:
            message = {
                "type": "message",
                "id": f"msg_{uuid4().hex}",
                "role": "assistant",
                "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
                "status": "completed",
            }
            output.insert(0, message)
        response_id = f"resp_{uuid4().hex}"
        self._stored[response_id] = self._items(request.body) + output
        reason = reply.ending(
            text=None, calls=None, cut_short="max_output_tokens", refused="content_filter"
        )
        return {
            "id": response_id,
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": reply.usage.input,
                "output_tokens": reply.usage.output,
                "total_tokens": reply.usage.input + reply.usage.output,
                "input_tokens_details": {"cached_tokens": reply.usage.cached},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def stream(self, request, response):
        for number, (kind, fields, cost) in enumerate(_events(response)):
            yield Event({"type": f"response.{kind}", "sequence_number": number, **fields}, cost)

    def _items(self, body):
        items = body["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        if previous := body.get("previous_response_id"):
            require(previous in self._stored, f"previous response {previous} not found")
            return self._stored[previous] + items
        return items


def _events(response):
    started = {**response, "status": "in_progress", "output": []}
    started |= {"usage": None, "incomplete_details": None}
    yield "created", {"response": started}, 0
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            [part] = item["content"]
            yield "output_item.added", {"output_index": index, "item": {**item, "content": []}}, 0
            at["content_index"] = 0
            yield "content_part.added", {**at, "part": {**part, "text": ""}}, 0
            for token in tokens(part["text"]):
                yield "output_text.delta", {**at, "delta": token, "logprobs": []}, 1
            yield "output_text.done", {**at, "text": part["text"], "logprobs": []}, 0
            yield "content_part.done", {**at, "part": part}, 0
        else:
            key = _INPUT_KEYS[item["type"]]
            added = {"output_index": index, "item": {**item, key: ""}}
            yield "output_item.added", added, len(tokens(item["name"]))
            for token in tokens(item[key]):
                yield f"{item['type']}_{key}.delta", {**at, "delta": token}, 1
            yield f"{item['type']}_{key}.done", {**at, "name": item["name"], key: item[key]}, 0
        yield "output_item.done", {"output_index": index, "item": item}, 0
    yield response["status"], {"response": response}, 0
