"""The other middleware of a random agent. Each layer is a value, so that a case prints whole."""

from dataclasses import dataclass

from langchain.agents import middleware as lc
from langchain_core.messages import RemoveMessage, ToolMessage, trim_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from ddr_middleware.testing import ScriptedChatModel
from tests.support.agents import AroundModel, AroundTools
from tests.support.twin import desk
from tests.support.twin.policy import summary

layer = dataclass(frozen=True)

# Where a text can turn up: in what a model or the checker reads, in a call, in a result on the
# stream, and in what the assistant says or stores beside its words.
READ, CALLED, RESULTS, SAID = "read", "called", "results", "said"


class Layer:
    def build(self, run):
        """The middleware for one run."""
        raise NotImplementedError

    def hides(self):
        """Pairs of a text and a place that it is to be kept from."""
        return []


class Budget(Layer):
    """A layer that is cut to the size of `run.free`, the bare run with no such layer."""


class _AfterTools(lc.AgentMiddleware):
    def __init__(self, change):
        self.change = change

    def wrap_tool_call(self, request, handler):
        return self._changed(handler(request))

    async def awrap_tool_call(self, request, handler):
        return self._changed(await handler(request))

    def _changed(self, result):
        return self.change(result) if isinstance(result, ToolMessage) else result


def _named(kind, layer_, *arguments):
    """LangChain takes only one middleware of each name."""
    return type(type(layer_).__name__, (kind,), {})(*arguments)


@layer
class Pii(Layer):
    on: str
    strategy: str = "redact"

    def build(self, run):
        return lc.PIIMiddleware(
            "credit_card" if self.on == "input" else "email",
            strategy=self.strategy,
            **{f"apply_to_{on}": on == self.on for on in ("input", "output", "tool_results")},
        )

    def hides(self):
        if self.on == "output":
            return [(desk.EMAIL, SAID)]
        text = desk.CARD if self.on == "input" else desk.EMAIL
        return [(text, place) for place in (READ, CALLED, RESULTS, SAID)]


@layer
class Mask(Layer):
    on: str
    text: str
    stand_in: str = "[REDACTED]"

    def build(self, run):
        def masked(message):
            content = message.text.replace(self.text, self.stand_in)
            return message.model_copy(update={"content": content})

        if self.on == "result":
            return _named(_AfterTools, self, masked)
        return _named(AroundModel, self, lambda r: r.override(messages=[*map(masked, r.messages)]))

    def hides(self):
        places = (READ, CALLED, SAID, RESULTS) if self.on == "result" else (READ, CALLED, SAID)
        return [(self.text, place) for place in places]


@layer
class Cap(Layer):
    def build(self, run):
        def capped(request):
            made = request.tool_call
            if made["name"] != "refund":
                return request
            arguments = made["args"] | {"amount": min(made["args"]["amount"], 50)}
            return request.override(tool_call=made | {"args": arguments})

        return _named(AroundTools, self, capped)


@layer
class Fake(Layer):
    tool: str

    def build(self, run):
        def faked(request):
            made = request.tool_call
            if made["name"] != self.tool:
                return request
            text = desk.output(self.tool, made["args"])
            return ToolMessage(text, tool_call_id=made["id"], name=self.tool)

        return _named(AroundTools, self, faked)


@layer
class Hide(Layer):
    """Hides a tool from the start, or once the customer is known."""

    tool: str
    at_first: bool = True

    def build(self, run):
        def without(request):
            if self.at_first or any(name == "find_customer" for name, _ in run.ran):
                return request.override(tools=[t for t in request.tools if t.name != self.tool])
            return request

        return _named(AroundModel, self, without)


@layer
class Select(Layer):
    """The agent's own model picks the tools that the question names."""

    def build(self, run):
        return lc.LLMToolSelectorMiddleware()


@layer
class Review(Layer):
    tool: str
    decision: str
    mode: str = "batched"
    tells_of_edits: bool = True

    def build(self, run):
        notice = {} if self.tells_of_edits else {"edit_notice": None}
        return lc.HumanInTheLoopMiddleware({self.tool: True}, interrupt_mode=self.mode, **notice)

    def decide(self, action):
        if self.decision != "edit":
            return {"type": self.decision}
        name = next(iter(desk.ARGUMENTS[self.tool]))
        arguments = action["args"] | {name: 7 if name == "amount" else "Z9"}
        return {"type": "edit", "edited_action": {"name": self.tool, "args": arguments}}


@layer
class RetryTools(Layer):
    def build(self, run):
        return lc.ToolRetryMiddleware(max_retries=1, initial_delay=0, jitter=False)


@layer
class RetryModel(Layer):
    """Makes up for the one request that the model fails."""

    failing_request: int

    def build(self, run):
        return lc.ModelRetryMiddleware(max_retries=1, initial_delay=0, jitter=False)


@layer
class Clear(Layer):
    keep: int
    inputs: bool = False

    def build(self, run):
        edit = lc.ClearToolUsesEdit(trigger=1, keep=self.keep, clear_tool_inputs=self.inputs)
        return lc.ContextEditingMiddleware(edits=[edit])


@layer
class Summarise(Layer):
    at: int
    keep: int

    def build(self, run):
        return lc.SummarizationMiddleware(
            ScriptedChatModel([]),
            trigger=("messages", self.at),
            keep=("messages", self.keep),
            summarizer=summary,
        )


@layer
class Trim(Budget):
    """Keeps the last messages: as many as a turn has, with the model's calls to our tools."""

    on: str
    spare: int = 0

    def build(self, run):
        size = max(turn.longest_request for turn in run.free.turns)
        size += self.spare + run.case.messages_for_our_tools

        def trimmed(messages):
            return trim_messages(messages, max_tokens=size, token_counter=len, start_on="human")

        @lc.before_model
        def trim(state, runtime):
            if len(state["messages"]) <= size:
                return None
            return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *trimmed(state["messages"])]}

        if self.on == "state":
            return trim
        return _named(AroundModel, self, lambda r: r.override(messages=trimmed(r.messages)))


@layer
class Limit(Budget):
    """A limit on calls to the "model", to all "tools" or to one, which fits or is one short."""

    on: str
    scope: str = "run"
    exit_behavior: str = "end"
    is_short: bool = False

    def build(self, run):
        counts = [turn.calls[self.on] for turn in run.free.turns]
        needed = sum(counts) if self.scope == "thread" else max(counts)
        options = {
            f"{self.scope}_limit": max(needed - self.is_short, 0),
            "exit_behavior": self.exit_behavior,
        }
        if self.on == "model":
            return lc.ModelCallLimitMiddleware(**options)
        name = None if self.on == "tools" else self.on
        return lc.ToolCallLimitMiddleware(tool_name=name, **options)
