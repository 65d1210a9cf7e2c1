"""Gemini's `generateContent`. A call of the current turn needs its signature."""

import base64
import json

from ._exchange import Event, Message, paired_in_order, text_of, tokens
from ._rules import read_tools, require

SIGNATURE = base64.b64encode(b"signed").decode()


class GeminiContent:
    name = "gemini"
    path = (":generateContent", ":streamGenerateContent")

    def read(self, request):
        groups = request.body.get("tools") or []
        definitions = [each for group in groups for each in group.get("functionDeclarations", [])]
        request.tools = read_tools(definitions, "parameters")
        for schema in request.tools.values():
            _check_schema(schema)
        messages, is_signed = [], True
        for content in request.body["contents"]:
            parts = content["parts"]
            require(all(part.get("text") != "" for part in parts), "a text part is empty")
            if content["role"] == "model":
                made = [part for part in parts if "functionCall" in part]
                is_signed &= not made or made[0].get("thoughtSignature") == SIGNATURE
                calls = [{"args": {}, **part["functionCall"]} for part in made]
                messages.append(Message("assistant", text_of(parts), calls))
            elif results := [p["functionResponse"] for p in parts if "functionResponse" in p]:
                require(len(results) == len(messages[-1].calls), "responses must match the calls")
                messages += [Message("tool", _output(each["response"])) for each in results]
            else:
                is_signed = True
                messages.append(Message("user", text_of(parts)))
        require(is_signed, "a function call is missing its thought signature")
        request.messages = paired_in_order(messages)

    def respond(self, request, reply):
        calls = [{"functionCall": {"name": c["name"], "args": c["args"]}} for c in reply.calls]
        if calls:
            calls[0]["thoughtSignature"] = SIGNATURE
        parts = [{"text": reply.text}, *calls] if reply.text else calls
        finish = reply.ending(text="STOP", calls="STOP", cut_short="MAX_TOKENS", refused="SAFETY")
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
            "modelVersion": "gemini-3-test",
            "usageMetadata": {
                "promptTokenCount": reply.usage.input,
                "candidatesTokenCount": reply.usage.output,
                "totalTokenCount": reply.usage.input + reply.usage.output,
            },
        }

    def stream(self, request, response):
        [candidate] = response["candidates"]
        parts = candidate["content"]["parts"]
        for token in tokens(text_of(parts)):
            content = {"role": "model", "parts": [{"text": token}]}
            yield Event(
                {"candidates": [{"content": content}], "modelVersion": response["modelVersion"]}, 1
            )
        calls = [part for part in parts if "functionCall" in part]
        content = {"role": "model", "parts": calls or [{"text": ""}]}
        yield Event({**response, "candidates": [{**candidate, "content": content}]}, len(calls))


def _output(response):
    output = response.get("output", response)
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)


def _check_schema(schema):
    properties = schema.get("properties") or {}
    require(properties or schema.get("type") != "OBJECT", "an object needs properties")
    for inner in [*properties.values(), *filter(None, [schema.get("items")])]:
        _check_schema(inner)
