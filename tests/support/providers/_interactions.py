"""Gemini's Interactions, not streamed, with the threads that it stores."""

from uuid import uuid4

from ._exchange import Message, text_of
from ._rules import read_tools, require


class GeminiInteractions:
    name = "interactions"
    path = "/interactions"

    def __init__(self):
        self._stored = {}

    def read(self, request):
        request.tools = read_tools(request.body.get("tools") or [], "parameters")
        messages = request.messages
        for step in self._steps(request.body):
            match step["type"]:
                case "user_input":
                    messages.append(Message("user", text_of(step["content"])))
                case "model_output":
                    messages.append(Message("assistant", text_of(step["content"])))
                case "function_call":
                    if messages[-1].role != "assistant":
                        messages.append(Message("assistant"))
                    made = {"id": step["id"], "name": step["name"], "args": step["arguments"]}
                    messages[-1].calls.append(made)
                case "function_result":
                    text = text_of(step["result"])
                    messages.append(Message("tool", text, call_id=step["call_id"]))

    def respond(self, request, reply):
        said = {"type": "model_output", "content": [{"type": "text", "text": reply.text}]}
        steps = [said] if reply.text else []
        steps += [
            {"type": "function_call", "id": c["id"], "name": c["name"], "arguments": c["args"]}
            for c in reply.calls
        ]
        interaction_id = f"v1_{uuid4().hex}"
        self._stored[interaction_id] = self._steps(request.body) + steps
        status = "requires_action" if reply.calls else "completed"
        return {
            "id": interaction_id,
            "model": request.body["model"],
            "status": "failed" if reply.refused else "incomplete" if reply.cut_short else status,
            "steps": steps,
            "usage": {
                "total_input_tokens": reply.usage.input,
                "total_output_tokens": reply.usage.output,
                "total_tokens": reply.usage.input + reply.usage.output,
            },
        }

    def _steps(self, body):
        if previous := body.get("previous_interaction_id"):
            require(previous in self._stored, f"previous interaction {previous} not found")
            return self._stored[previous] + body["input"]
        return body["input"]
