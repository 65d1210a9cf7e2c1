"""LangChain's hooks: read the round, decide, deliver."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent import futures
from dataclasses import replace
from typing import Any, Literal, TypeVar

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import TracePolicy, omit_payload
from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import run_in_executor

from ddr_middleware import _upstream
from ddr_middleware._checks.checker import Checker
from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.review import Checks, NeedsCheck
from ddr_middleware._checks.side_call import Model, chat_model
from ddr_middleware._decision.outcomes import Answer, Steps
from ddr_middleware._decision.verdict import Decision, conclude, confirm, propose, settle
from ddr_middleware._decision.vote import Decide, ToolRound, vote_of
from ddr_middleware._delivery import events
from ddr_middleware._delivery.model_call import calling_model
from ddr_middleware._delivery.response import (
    Response,
    check_mark,
    marks_for_model,
    own_message,
    with_update,
)
from ddr_middleware._delivery.stand_in import Handler, Said, innermost
from ddr_middleware._delivery.stream import stream_message
from ddr_middleware._offer.arguments import ArgumentTrigger
from ddr_middleware._offer.history import for_model, marker_keys, with_returns_omitted
from ddr_middleware._offer.tools import offered, own_tools
from ddr_middleware._offer.trimming import with_the_question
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
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._round.mode import Mode, finish
from ddr_middleware._round.request import free_call, read_request, watch
from ddr_middleware._round.rules import Rule, checked_rules
from ddr_middleware._round.state import DirectReturnState, run_notes
from ddr_middleware._round.tool_hook import ToolResult, run_call
from ddr_middleware._stored import RETURNED_KEY, SHADOW_KEY, UNOFFERED_KEY, Reason

_T = TypeVar("_T")

_HOOKS = (("wrap_model_call", "awrap_model_call"), ("wrap_tool_call", "awrap_tool_call"))
_QUICK_SIZE = 10_000  # In characters. Judging more than this would stall an event loop.
_CHECKPOINT_WAIT = 2  # In seconds.


class DirectReturnMiddleware(AgentMiddleware[DirectReturnState, Any, Any]):
    """End a turn with the tools' output, or a reply written ahead, and skip the last model call.

    The model or a tool asks, and the developer limits, forces or vetoes. Safety rules outrank
    all three: on a failure, or in any doubt, the model gets the results as usual.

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
        checker: bool | str | Model = True,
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
            failed: Tells whether a result with a success status reports a failure. `True`
                sends the result to the model, and `False` confirms nothing.
            succeeded: By tool name, what success is, in the place of `failed` and a check. `"*"`
                serves every other tool.

                - A dict: these fields, by path, hold these values, or one of a `set`.
                - A function of the `ToolMessage`: it gives `True`.
                - `True`: the message's status is not an error.
            checker: The model that checks a result which nobody else will read, and a record
                before it is shown. `True` is the agent's own model, and `False` is none. Or pass a
                chat model, or a name such as `"openai:gpt-6-luna"`.
            formatters: By tool name, how its output is shown. `"*"` serves every other tool, but
                for the bundled tools and a `direct_result`.

                - A function of the call and its result, such as `as_markdown`: it gives the text.
                - A list of fields: only those are shown.
                - `None`: the output is shown as it is, with no check that it is fit to show.
                - `False`: it is never shown whole. Under `"*"`, nor is a bundled tool's.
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
            checker=checker if isinstance(checker, bool) else chat_model(checker),
            formatters={} if formatters is None else formatters,
            decide=decide,
            history=history,
            shadow=shadow,
            tool_name=tool_name,
            tool_description=tool_description,
        )
        self._arguments = ArgumentTrigger(self._options)
        self._own_tools = own_tools(self._options)
        self._memory = Memory()
        self.tools = list(self._own_tools)
        _upstream.spare_our_calls_from_limits()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Note the hooks of which a subclass overrides only the twin, so that no run skips one."""
        super().__init_subclass__(**kwargs)
        ours = vars(DirectReturnMiddleware)
        kept = ({name for name in twins if getattr(cls, name) is ours[name]} for twins in _HOOKS)
        cls._missing_twins = frozenset().union(*(names for names in kept if len(names) == 1))

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Answer or make calls in the model's place if the round allows it, or call the model."""
        self._require_twin("wrap_model_call")
        return finish(self._model_hook(request, handler, Mode.SYNC))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Like `wrap_model_call`, in an async run."""
        self._require_twin("awrap_model_call")
        return await self._model_hook(request, handler, Mode.ASYNC)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        """Run a call without the trigger's arguments, and mark its result with what really ran."""
        self._require_twin("wrap_tool_call")
        return finish(run_call(self._arguments.strip(request), handler, self._options, Mode.SYNC))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        """Like `wrap_tool_call`, in an async run."""
        self._require_twin("awrap_tool_call")
        return await run_call(self._arguments.strip(request), handler, self._options, Mode.ASYNC)

    def _require_twin(self, hook: str) -> None:
        if hook in self._missing_twins:
            raise NotImplementedError(
                f"{type(self).__name__} overrides the twin of {hook}, which this run would skip. "
                f"Define {hook} too, or run the agent the other way: sync hooks serve invoke() "
                "and stream(), and async hooks serve ainvoke() and astream()."
            )

    async def _model_hook(
        self, request: ModelRequest[Any], handler: Handler, mode: Mode
    ) -> Response:
        options = self._options
        if options.history == "omit":  # At once, so that later middleware does not read it either.
            request = request.override(messages=with_returns_omitted(request.messages))

        async def hook(arrived: ModelRequest[Any], call_model: Handler) -> Said:
            restored = with_the_question(arrived) if options.follow else None
            arrived = restored or arrived
            round_ = read_request(arrived, options, self._arguments.is_widened)
            if round_ and not (restored and round_.was_returned):
                is_last = call_model is handler
                round_ = replace(round_, is_swapped=arrived.model is not request.model)
                running.decision = decision = await self._decide(round_, arrived, is_last, mode)
                await events.report(decision, mode)
                if decision.action:
                    message = own_message(decision.action, decision)
                    await stream_message(message, arrived.model, mode)
                    structured = getattr(decision.action, "structured", None)
                    return ModelResponse([message], structured), watch(
                        message, arrived, options, round_
                    )
            return await self._call_model(arrived, call_model, running.decision, mode)

        with calling_model(request) as running:
            return with_update(*await innermost(hook, request, handler, mode))

    async def _decide(
        self, round_: RoundFacts, request: ModelRequest[Any], is_last: bool, mode: Mode
    ) -> Decision:
        options, check = self._options, None

        async def unblocked(judge: Callable[..., _T], *arguments: object) -> _T:
            if mode is Mode.SYNC or round_.size <= _QUICK_SIZE:
                return judge(*arguments)
            return await run_in_executor(None, judge, *arguments)

        outcome = await unblocked(propose, round_, options)
        if isinstance(outcome, Answer) and outcome.structured is not None and not is_last:
            outcome = Declined(Reason.RESPONSE_FORMAT)  # Later middleware would not see the value.
        if isinstance(outcome, Answer):
            view = options.decide and _view(round_, outcome, request)
            vote = await vote_of(options.decide, view, mode) if options.decide and view else None
            outcome = settle(round_, outcome, vote)
        if isinstance(outcome, Steps) and outcome.is_action and not await _is_stored(mode):
            outcome = Declined(Reason.UNSAVED)
        if isinstance(outcome, Answer | Steps):
            checks = Checks(self._memory)
            checker = Checker(request.model, round_.exchanges[0].message, options, checks)
            confirmed: Any = await unblocked(confirm, outcome, checks)
            if isinstance(confirmed, NeedsCheck):
                check = await checker.ask(confirmed.questions, mode)
                confirmed = await unblocked(confirm, outcome, checks)
            if not all(isinstance(ground, str) for ground in outcome.grounds):
                checker.say_if_missing()
            outcome = Declined(Reason.UNCHECKED) if isinstance(confirmed, NeedsCheck) else confirmed
        return replace(await unblocked(conclude, round_, options, outcome), check=check)

    async def _call_model(
        self, request: ModelRequest[Any], handler: Handler, decision: Decision | None, mode: Mode
    ) -> Said:
        options, keys = self._options, marker_keys(request.messages)
        marks = marks_for_model(decision) | check_mark(decision) if decision else {}
        messages = for_model(request.messages, request.state["messages"], marks, keys, options)
        self._warn_of_names(request)
        if UNOFFERED_KEY not in keys:
            sent = _overridden(request, self._offered(request), messages)
            try:
                response = await mode.result(handler(sent))
            except Exception as error:
                if not (options.changes_tools and _upstream.is_due_to_our_tools(error)):
                    raise
                events.logger.warning("The model refused our tools. This thread goes on without.")
                keys.add(UNOFFERED_KEY)
        if UNOFFERED_KEY in keys:
            marks[UNOFFERED_KEY] = True
            sent = _overridden(request, offered(request.tools, ()), messages)
            response = await mode.result(handler(sent))
        message, *results = response.result
        update = watch(message, sent, options) | free_call(
            message, sent, decision.round if decision else None, options
        )
        if decision and SHADOW_KEY in marks:
            update[RETURNED_KEY] = decision.round.id
        if marks:
            marked = message.model_copy(
                update={"response_metadata": message.response_metadata | marks}
            )
            response = replace(response, result=[marked, *results])
        return response, update

    def _offered(self, request: ModelRequest[Any]) -> list[Any]:
        options, tools = self._options, request.tools
        # A structured response is the model's to write, so it is offered no way to ask.
        may_ask = request.response_format is None
        if self._own_tools:
            own = [tool for tool in self._own_tools if may_ask or options.is_chain(tool.name)]
            tools = offered(tools, own)
        return self._arguments.widen(tools) if may_ask and options.trigger == "argument" else tools

    def _warn_of_names(self, request: ModelRequest[Any]) -> None:
        options = self._options
        if options.named_tools:
            warn_of_misspelt_names(frozenset(map(name_of, request.tools)), options)
        known = run_notes().tools.keys() if options.follow else None  # Once a tool has run.
        if known and not known >= options.tools_in_rules:
            warn_of_idle_rules({*known, *map(name_of, request.tools)}, options)


def _overridden(
    request: ModelRequest[Any], tools: list[Any], messages: list[Any]
) -> ModelRequest[Any]:
    is_same = tools is request.tools and messages is request.messages
    return request if is_same else request.override(tools=tools, messages=messages)


async def _is_stored(mode: Mode) -> bool:
    """Wait for the last checkpoint. A model call would have given it the time."""
    pending = _upstream.checkpoints_being_stored()
    if pending and not pending[0].done():
        await mode.call(futures.wait, asyncio.wait, pending, timeout=_CHECKPOINT_WAIT)
    return pending is not None and all(put.done() and not put.exception() for put in pending)


def _view(round_: RoundFacts, answer: Answer, request: ModelRequest[Any]) -> ToolRound:
    return ToolRound(
        calls=round_.calls,
        results=tuple(record.result for record in round_.records),
        requested=round_.requested,
        answer=answer.text,
        messages=tuple(request.messages),
        runtime=request.runtime,
    )
