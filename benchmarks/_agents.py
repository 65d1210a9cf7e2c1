"""The parts of a benchmark agent. They do as little as they can, so as to hide no overhead."""

import uuid
from collections.abc import Callable

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ddr_middleware import DirectReturnMiddleware


class InstantModel(BaseChatModel):
    """Makes its calls after a user's message, and repeats the result after a tool's."""

    calls: Callable

    @property
    def _llm_type(self):
        return "instant"

    def bind_tools(self, tools, **kwargs):
        # Every provider's client converts the tools on every call.
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        last = messages[-1]
        if last.type == "human":
            made = [call | {"id": uuid.uuid4().hex} for call in self.calls(last.content)]
            message = AIMessage("", tool_calls=made)
        else:
            message = AIMessage(last.content)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return self._generate(messages)


class RoundByRound(InstantModel):
    """Makes one of its lists of calls for each request, and then answers."""

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        left = self.calls()[sum(message.type == "ai" for message in messages) :]
        made = [made | {"id": uuid.uuid4().hex} for round_ in left[:1] for made in round_]
        message = AIMessage("" if made else "Done.", tool_calls=made)
        return ChatResult(generations=[ChatGeneration(message=message)])


def echo_tool(name="echo", **options):
    def echo(text: str) -> str:
        """Give the text back."""
        return text

    async def aecho(text: str) -> str:
        return text

    return StructuredTool.from_function(echo, aecho, name=name, **options)


class Idle(AgentMiddleware):
    """Our hooks and one extra tool, doing nothing: LangChain's own cost."""

    tools = DirectReturnMiddleware().tools

    def wrap_model_call(self, request, handler):
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)

    def wrap_tool_call(self, request, handler):
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        return await handler(request)


def history(length, *, direct):
    """Give earlier turns of five messages, each of which showed 1,000 characters."""
    messages = []
    for turn in range(length // 5):
        text, ids = f"{turn} ".ljust(1000, "x"), [f"a{turn}", f"b{turn}"]
        calls = [
            {"name": "echo", "args": {"text": "x"}, "id": ids[0]},
            {"name": "return_direct", "args": {}, "id": ids[1]},
        ]
        marker = {"direct_return": {"trigger": "tool", "tool_call_ids": ids[:1]}}
        messages += [
            HumanMessage("Show it"),
            AIMessage("", tool_calls=calls),
            ToolMessage(text, tool_call_id=ids[0]),
            ToolMessage("Noted.", tool_call_id=ids[1]),
            # An equal string, not the same object, as after a checkpoint.
            AIMessage(text.encode().decode(), response_metadata=marker if direct else {}),
        ]
    for number, message in enumerate(messages):
        message.id = str(number)
    return messages
