"""LangChain's hooks."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial, wraps
from typing import Any, Literal

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import TracePolicy, omit_payload
from langchain_core.messages import ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._decision.guess import looks_failed
from ddr_middleware._decision.outcomes import Answer, Declined
from ddr_middleware._decision.verdict import Verdict, may_act_on, verdict_on
from ddr_middleware._decision.vote import Decide, ToolRound, aask, ask
from ddr_middleware._delivery import events
from ddr_middleware._delivery.model_call import calling_model
from ddr_middleware._delivery.response import model_response, own_message, own_response
from ddr_middleware._delivery.stream import astream_message, stream_message
from ddr_middleware._offer import folding, history
from ddr_middleware._offer.tools import ArgumentTrigger, name_of, offered, own_tools
from ddr_middleware._options import (
    BOOKKEEPING_TOOLS,
    SIGNAL_NAME,
    Condition,
    Formatter,
    Options,
    tool_names,
    warn_of_misspelt_names,
)
from ddr_middleware._round.messages import read_round
from ddr_middleware._round.request import circumstances
from ddr_middleware._round.tool_hook import ToolResult, arun_call, run_call
from ddr_middleware._stored import DirectReturnState


class DirectReturnMiddleware(AgentMiddleware[DirectReturnState, Any, Any]):
    """End a turn with the tools' output, or a reply written ahead, and skip the last model call.

    The model or a tool asks, and the developer limits, forces or vetoes. Safety rules outrank
    all three: on a failure, or in any doubt, the model gets the results as usual.

    List it last, so that other middleware sees the answer as it would see the model's.

    Example:
        ```python
        agent = create_agent(model, tools, middleware=[DirectReturnMiddleware()])
        ```
    """

    state_schema = DirectReturnState
    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __init__(
        self,
        *,
        trigger: Literal["tool", "argument"] | None = "tool",
        reply: bool | Iterable[str] = True,
        chain: bool = False,
        allow: Iterable[str] | None = None,
        ignore: Iterable[str] = BOOKKEEPING_TOOLS,
        decide: Decide | None = None,
        failed: Callable[[ToolMessage], bool] = looks_failed,
        succeeded: Mapping[str, Condition] | None = None,
        formatters: Mapping[str, Formatter] | None = None,
        history: Literal["once", "keep", "omit"] = "once",
        shadow: bool = False,
        tool_name: str = SIGNAL_NAME,
        tool_description: str | None = None,
    ) -> None:
        """Set the options.

        Args:
            trigger: How the model asks.

                - `"tool"`: it calls a signal tool beside its last tools.
                - `"argument"`: it sets an extra argument of the tools themselves.
                - `None`: it cannot; only `direct_result` and `decide` end a turn.
            reply: Whether the model may write its closing sentence ahead. A list names the only
                tools whose results that sentence may hide.
            chain: Offer the model `run_steps`, with which it writes several calls at once. They
                are made one after another, with no model call between them.
            allow: The names of the tools that may end a turn, or that a chain may go past.
                `None` is all of them.
            ignore: The names of bookkeeping tools, whose output is never part of an answer.
            decide: A sync or async function that sees every safe round. `True` forces the
                return, `False` vetoes it and `None` leaves it to the request.
            failed: Tells whether a result with a success status reports a failure. By default a
                result that nobody reads is judged strictly, and one that is shown is not.
            succeeded: By tool name, what success is, in the place of `failed`.

                - A dict: these fields, by path, hold these values.
                - A function of the `ToolMessage`: it gives `True`.
                - `True`: the message's status is not an error.
            formatters: By tool name, functions that turn a call and its result into the text
                to show.
            history: What later requests hold of a direct return.

                - `"once"`: the results, and a note in place of a long answer that repeats them.
                - `"keep"`: both, as stored.
                - `"omit"`: notes in place of both, so that the model never reads them.
            shadow: Always call the model, and mark its message where a return would have been.
            tool_name: The signal tool's name.
            tool_description: The signal tool's description.

        Raises:
            ValueError: If an option is not one of its accepted forms.
        """
        super().__init__()
        self._options = Options(
            trigger=trigger,
            reply=reply
            if isinstance(reply, bool)
            else tool_names("reply", reply, "True, False or "),
            chain=chain,
            allow=None if allow is None else tool_names("allow", allow),
            ignore=tool_names("ignore", ignore),
            failed=failed,
            succeeded={} if succeeded is None else succeeded,
            formatters={} if formatters is None else formatters,
            decide=decide,
            history=history,
            shadow=shadow,
            tool_name=tool_name,
            tool_description=tool_description,
        )
        self._arguments = ArgumentTrigger(self._options)
        self._own_tools = own_tools(self._options)
        self._unchecked_names = set(self._options.named_tools)
        self.tools = list(self._own_tools)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Keep our tool hook inside a subclass's own, whether or not that calls `super()`."""
        super().__init_subclass__(**kwargs)
        for name in ("wrap_tool_call", "awrap_tool_call"):
            theirs, ours = getattr(cls, name), getattr(DirectReturnMiddleware, name)
            if theirs is not ours:
                setattr(cls, name, _around(theirs, ours))

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Answer or make a step in the model's place if the round allows it, or call the model."""
        verdict, decide = self._verdict(request), self._options.decide
        if verdict and isinstance(answer := verdict.outcome, Answer):
            verdict = verdict.settled(decide and ask(decide, _view(verdict, answer, request)))
        if verdict:
            events.report(verdict)
            if message := own_message(verdict, request, self._options):
                stream_message(message, request.model)
                return own_response(message, verdict, request, self._options)
        sent = self._for_model(request, verdict)
        with calling_model(request, events.describe(verdict) if verdict else None):
            try:
                response = handler(sent)
            except TypeError as error:
                response = handler(self._without_our_tools(sent, request, error))
        return model_response(response, verdict, sent, self._options)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Like `wrap_model_call`, in an async run."""
        verdict, decide = self._verdict(request), self._options.decide
        if verdict and isinstance(answer := verdict.outcome, Answer):
            verdict = verdict.settled(
                decide and await aask(decide, _view(verdict, answer, request))
            )
        if verdict:
            await events.areport(verdict)
            if message := own_message(verdict, request, self._options):
                await astream_message(message, request.model)
                return own_response(message, verdict, request, self._options)
        sent = self._for_model(request, verdict)
        with calling_model(request, events.describe(verdict) if verdict else None):
            try:
                response = await handler(sent)
            except TypeError as error:
                response = await handler(self._without_our_tools(sent, request, error))
        return model_response(response, verdict, sent, self._options)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        """Run a call without the trigger's arguments, and mark its result with what really ran."""
        return run_call(self._arguments.strip(request), handler, self._options)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        """Like `wrap_tool_call`, in an async run."""
        return await arun_call(self._arguments.strip(request), handler, self._options)

    def _verdict(self, request: ModelRequest[Any]) -> Verdict | None:
        round_ = read_round(
            request.state["messages"],
            self._options,
            takes_arguments=partial(self._arguments.applies_to, request.tools),
        )
        if round_ is None or not may_act_on(round_, self._options):
            return None
        return verdict_on(round_, self._options, circumstances(request, round_, self._options))

    def _for_model(self, request: ModelRequest[Any], verdict: Verdict | None) -> ModelRequest[Any]:
        options, tools = self._options, request.tools
        if self._unchecked_names:
            warn_of_misspelt_names(
                self._unchecked_names, filter(None, map(name_of, tools)), options
            )
        # A structured response is the model's to write, so it is offered no way to ask.
        may_ask = request.response_format is None
        if self._own_tools:
            own = [tool for tool in self._own_tools if may_ask or options.is_chain(tool.name)]
            tools = offered(tools, own)
        if may_ask and options.trigger == "argument":
            tools = self._arguments.widen(tools)
        messages = history.for_model(request.messages, options)
        if options.chain:
            outcome = verdict and verdict.outcome
            stop = outcome.marker if isinstance(outcome, Declined) else None
            messages = folding.folded(messages, options, stop)
        if tools is request.tools and messages is request.messages:
            return request
        return request.override(tools=tools, messages=messages)

    def _without_our_tools(
        self, sent: ModelRequest[Any], request: ModelRequest[Any], error: TypeError
    ) -> ModelRequest[Any]:
        """Give the request to try again if our placeholders broke the model's client."""
        if not (self._options.teaches_placeholders and _upstream.choked_on_placeholder(error)):
            raise error
        events.logger.warning("The model's client could not read a placeholder. Asking again.")
        return sent.override(tools=offered(request.tools, ()))


def _around(theirs: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def hook(self: object, request: ToolCallRequest, handler: object) -> Any:
        return theirs(self, request, partial(ours, self, handler=handler))

    async def async_hook(self: object, request: ToolCallRequest, handler: object) -> Any:
        return await hook(self, request, handler)

    return wraps(theirs)(async_hook if inspect.iscoroutinefunction(ours) else hook)


def _view(verdict: Verdict, answer: Answer, request: ModelRequest[Any]) -> ToolRound:
    return ToolRound(
        calls=verdict.round.calls,
        results=tuple(record.result for record in verdict.round.records),
        requested=verdict.round.requested,
        answer=answer.text,
        messages=tuple(request.messages),
        runtime=request.runtime,
    )
