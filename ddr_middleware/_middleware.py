"""LangChain's hooks: read the round, decide, deliver."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial, wraps
from typing import Any, Literal, TypeVar

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import TracePolicy, omit_payload
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables.config import run_in_executor

from ddr_middleware import _upstream
from ddr_middleware._decision.guess import looks_failed
from ddr_middleware._decision.outcomes import Answer
from ddr_middleware._decision.verdict import conclude, propose
from ddr_middleware._decision.vote import Decide, ToolRound, avote_of, vote_of
from ddr_middleware._delivery import events
from ddr_middleware._delivery.model_call import calling_model
from ddr_middleware._delivery.response import (
    Response,
    marks_for_model,
    model_response,
    own_message,
    own_response,
)
from ddr_middleware._delivery.stream import astream_message, stream_message
from ddr_middleware._offer.arguments import ArgumentTrigger
from ddr_middleware._offer.history import for_model
from ddr_middleware._offer.tools import offered, own_tools
from ddr_middleware._options import (
    BOOKKEEPING_TOOLS,
    SIGNAL_NAME,
    Condition,
    Formatter,
    Options,
    tool_names,
    warn_of_idle_rules,
    warn_of_misspelt_names,
)
from ddr_middleware._results.schemas import name_of
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._round.request import read_request, watch
from ddr_middleware._round.rules import Rule, checked_rules
from ddr_middleware._round.state import DirectReturnState, run_notes
from ddr_middleware._round.tool_hook import ToolResult, arun_call, run_call
from ddr_middleware._stored import RETURNED_KEY, SHADOW_KEY

_T = TypeVar("_T")

_HOOKS = (("wrap_model_call", "awrap_model_call"), ("wrap_tool_call", "awrap_tool_call"))
_QUICK_SIZE = 10_000  # In characters. Judging more than this would stall an event loop.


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
    _missing_twins: frozenset[str] = frozenset()

    def __init__(
        self,
        *,
        trigger: Literal["tool", "argument"] | None = "tool",
        reply: bool | Iterable[str] = True,
        chain: bool = False,
        read_only: Iterable[str] = (),
        follow: Mapping[str, Rule] | None = None,
        allow: Iterable[str] | None = None,
        ignore: Iterable[str] = BOOKKEEPING_TOOLS,
        decide: Decide | None = None,
        failed: Callable[[ToolMessage], bool] = looks_failed,
        succeeded: Mapping[str, Condition] | None = None,
        formatters: Mapping[str, Formatter | None] | None = None,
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
            read_only: The names of the tools that change nothing. In a chain these lookups run
                at once, and whatever earlier results say.
            follow: By tool name, the lookups to make after its result and before the model reads
                it. Each must be in `read_only`.

                - A dict from a tool to its arguments: `{"get_order": {"id": "{{1.orders.*}}"}}`.
                  `{{1}}` is the result, and `*` every item of a list.
                - A sync function of the call and its result: it gives calls, each with a
                  `name` and `args`.
            allow: The names of the tools that may end a turn, or that a chain may go past.
                `None` is all of them.
            ignore: The names of bookkeeping tools, whose output is never part of an answer.
            decide: A sync or async function that sees every safe round. `True` forces the
                return, `False` vetoes it and `None` leaves it to the request.
            failed: Tells whether a result with a success status reports a failure. By default a
                result that nobody reads is judged strictly, and one that is shown is not.
                Any other function replaces that guess, even one that calls `looks_failed`.
            succeeded: By tool name, what success is, in the place of `failed`.

                - A dict: these fields, by path, hold these values, or one of a `set`.
                - A function of the `ToolMessage`: it gives `True`.
                - `True`: the message's status is not an error.
            formatters: By tool name, functions that turn a call and its result into the text
                to show. `"*"` serves every other tool, as in `{"*": as_markdown}`, but not the
                bundled tools or a `direct_result`. `None` keeps a tool's output as it is.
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
        lookups = tool_names("read_only", read_only)
        self._options = Options(
            trigger=trigger,
            reply=reply
            if isinstance(reply, bool)
            else tool_names("reply", reply, "True, False or "),
            chain=chain,
            read_only=lookups,
            follow=checked_rules({} if follow is None else follow, lookups),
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
        """Keep our tool hook inside a subclass's own, and let no run skip one of its hooks."""
        super().__init_subclass__(**kwargs)
        ours = vars(DirectReturnMiddleware)
        overridden = {
            name for twins in _HOOKS for name in twins if getattr(cls, name) is not ours[name]
        }
        for name in overridden.intersection(_HOOKS[1]):
            setattr(cls, name, _around(getattr(cls, name), ours[name]))
        halves = (set(twins) - overridden for twins in _HOOKS if overridden.intersection(twins))
        cls._missing_twins = frozenset().union(*halves)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Answer or make calls in the model's place if the round allows it, or call the model."""
        self._require_twin("wrap_model_call")
        options, verdict = self._options, None
        if round_ := read_request(request, options, self._arguments.is_widened):
            proposal, vote = propose(round_, options), None
            if options.decide and isinstance(proposal, Answer):
                vote = vote_of(options.decide, _view(round_, proposal, request))
            verdict = conclude(round_, options, proposal, vote)
            events.report(verdict)
            events.warn_of_raw_json(verdict, options)
            if verdict.action:
                message = own_message(verdict.action, verdict)
                stream_message(message, request.model)
                return own_response(message, verdict, watch(message, request, options, round_))
        marks = marks_for_model(verdict) if verdict else {}
        sent = self._for_model(request, marks)
        with calling_model(request, verdict):
            try:
                response = handler(sent)
            except TypeError as error:
                response = handler(self._without_our_tools(sent, request, error))
        return self._passed_on(response, sent, marks, round_)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Like `wrap_model_call`, in an async run."""
        self._require_twin("awrap_model_call")
        options, verdict = self._options, None
        if round_ := read_request(request, options, self._arguments.is_widened):
            proposal, vote = await _unblocked(propose, round_, options), None
            if options.decide and isinstance(proposal, Answer):
                vote = await avote_of(options.decide, _view(round_, proposal, request))
            verdict = await _unblocked(conclude, round_, options, proposal, vote)
            await events.areport(verdict)
            events.warn_of_raw_json(verdict, options)
            if verdict.action:
                message = own_message(verdict.action, verdict)
                await astream_message(message, request.model)
                return own_response(message, verdict, watch(message, request, options, round_))
        marks = marks_for_model(verdict) if verdict else {}
        sent = self._for_model(request, marks)
        with calling_model(request, verdict):
            try:
                response = await handler(sent)
            except TypeError as error:
                response = await handler(self._without_our_tools(sent, request, error))
        return self._passed_on(response, sent, marks, round_)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        """Run a call without the trigger's arguments, and mark its result with what really ran."""
        self._require_twin("wrap_tool_call")
        return run_call(self._arguments.strip(request), handler, self._options)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        """Like `wrap_tool_call`, in an async run."""
        self._require_twin("awrap_tool_call")
        return await arun_call(self._arguments.strip(request), handler, self._options)

    def _require_twin(self, hook: str) -> None:
        if hook in self._missing_twins:
            raise NotImplementedError(
                f"{type(self).__name__} overrides the twin of {hook}, which this run would skip. "
                f"Define {hook} too, or run the agent the other way: sync hooks serve invoke() "
                "and stream(), and async hooks serve ainvoke() and astream()."
            )

    def _for_model(self, request: ModelRequest[Any], marks: dict[str, object]) -> ModelRequest[Any]:
        options, tools = self._options, request.tools
        if self._unchecked_names:
            warn_of_misspelt_names(
                self._unchecked_names, filter(None, map(name_of, tools)), options
            )
        known = run_notes().tools.keys() if options.follow else None  # Once a tool has run.
        if known and not known >= options.tools_in_rules:
            warn_of_idle_rules({*known, *map(name_of, tools)}, options)
        # A structured response is the model's to write, so it is offered no way to ask.
        may_ask = request.response_format is None
        if self._own_tools:
            own = [tool for tool in self._own_tools if may_ask or options.is_chain(tool.name)]
            tools = offered(tools, own)
        if may_ask and options.trigger == "argument":
            tools = self._arguments.widen(tools)
        messages = for_model(request.messages, request.state["messages"], marks, options)
        if tools is request.tools and messages is request.messages:
            return request
        return request.override(tools=tools, messages=messages)

    def _passed_on(
        self,
        response: ModelResponse[Any],
        sent: ModelRequest[Any],
        marks: dict[str, object],
        round_: RoundFacts | None,
    ) -> Response:
        message = response.result[0] if response.result else None
        if not isinstance(message, AIMessage):
            return response
        update = watch(message, sent, self._options)
        if round_ and SHADOW_KEY in marks:
            update[RETURNED_KEY] = round_.id
        return model_response(response, marks, update)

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


async def _unblocked(judge: Callable[..., _T], round_: RoundFacts, *arguments: object) -> _T:
    if round_.size <= _QUICK_SIZE:
        return judge(round_, *arguments)
    return await run_in_executor(None, judge, round_, *arguments)


def _view(round_: RoundFacts, answer: Answer, request: ModelRequest[Any]) -> ToolRound:
    return ToolRound(
        calls=round_.calls,
        results=tuple(record.result for record in round_.records),
        requested=round_.requested,
        answer=answer.text,
        messages=tuple(request.messages),
        runtime=request.runtime,
    )
