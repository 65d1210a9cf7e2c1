"""One model call: read the round, ask each feature in turn, then act or call the model."""

import uuid
from collections.abc import Callable, Sequence
from contextvars import ContextVar, Token
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import run_in_executor
from langgraph.types import Command

from ddr_middleware import _history, _upstream
from ddr_middleware import _stored as stored
from ddr_middleware._checks.checker import Checker
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.review import NeedsCheck
from ddr_middleware._delivery import events
from ddr_middleware._delivery.feature import Action, Decision, Feature, Outcome, Outgoing
from ddr_middleware._delivery.order import put_results_first
from ddr_middleware._delivery.stand_in import Handler, Said, innermost, last_said
from ddr_middleware._delivery.stream import stream_message
from ddr_middleware._options import Options, logger, warn_of_misspelt_names
from ddr_middleware._round.facts import Round
from ddr_middleware._round.mode import Mode
from ddr_middleware._round.notes import run_notes
from ddr_middleware._round.own_tool import offered
from ddr_middleware._round.request import instructions_in, read_request, watch
from ddr_middleware._round.safety import Declined

_T = TypeVar("_T")

_QUICK_SIZE = 10_000  # In characters. Judging more than this would stall an event loop.

_running: ContextVar["ModelCall | None"] = ContextVar("ddr_model_call", default=None)


class ModelCall:
    """What the middleware does where LangChain would call the model once."""

    def __init__(
        self, features: Sequence[Feature], options: Options, memory: Memory, mode: Mode
    ) -> None:
        self._features, self._options, self._memory, self._mode = features, options, memory, mode
        self._task_id: str | None = None
        self._decision: Decision | None = None

    async def run(
        self, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Respond once all later middleware has seen the request."""
        if self._options.history == "omit":  # At once, so that no later middleware reads it.
            request = request.override(messages=_history.with_returns_omitted(request.messages))
        respond = partial(self._respond, model=request.model, own_handler=handler)
        token = self._enter(request)
        try:
            response, update = await innermost(respond, request, handler, self._mode)
        finally:
            _running.reset(token)
        said = last_said(response)
        if update is None and said:  # Later middleware answered, or made a request of its own.
            update = watch(said, request, self._options) | self._refusing_chain(said)
        if update and stored.CHAIN_KEY in update and response.structured_response is not None:
            # LangChain would end the run here, with the steps silently left out.
            refused = {"content": stored.TOO_EARLY, "status": "error"}
            results = (
                m.model_copy(update=refused) if m.type == "tool" else m for m in response.result
            )
            response = ModelResponse(list(results))
        return ExtendedModelResponse(response, Command(update=update)) if update else response

    def _refusing_chain(self, message: AIMessage) -> dict[str, object]:
        """The update that turns a chain away, where we would never get to make its steps."""
        has_chain = any(self._options.is_chain(call["name"]) for call in message.tool_calls)
        return {stored.CHAIN_KEY: {"calls": None, "problem": None}} if has_chain else {}

    async def _respond(
        self, request: ModelRequest[Any], handler: Handler, *, model: object, own_handler: Handler
    ) -> Said:
        """Act in the model's place if a feature wants to and may, or else call the model."""
        if round_ := read_request(request, self._options):
            is_last, is_swapped = handler is own_handler, request.model is not model
            round_ = replace(round_, is_last=is_last, is_swapped=is_swapped)
            self._decision = decision = await self._decided_once(round_, request)
            if decision.action:
                return await self._act(decision.action, decision, request)
        return await self._call_model(request, handler)

    def _enter(self, request: ModelRequest[Any]) -> Token["ModelCall | None"]:
        task, outer = request.runtime and request.runtime.execution_info, _running.get()
        self._task_id = task.task_id if task else None
        if task and outer and outer._task_id == self._task_id:
            raise ValueError(
                "The agent has two instances of DirectReturnMiddleware. List one, with the options "
                "of both: `allow`, `succeeded`, `reply` and `formatters` can each differ by tool."
            )
        return _running.set(self)

    async def _decided_once(self, round_: Round, request: ModelRequest[Any]) -> Decision:
        """A decline stands, however often other middleware asks the model again."""
        notes = run_notes()
        known, now = notes.declined, (round_.id, round_.was_read)
        if isinstance(known, Decision) and (known.round.id, known.round.was_read) == now:
            return known
        decision = await self._decide(round_, request)
        await events.report(decision, self._mode)
        notes.declined = decision if isinstance(decision.last, Declined) else None
        return decision

    async def _decide(self, round_: Round, request: ModelRequest[Any]) -> Decision:
        decision = Decision(round_, self._options)
        for feature in self._features:
            decision = await self._off_the_loop(round_, feature.after_round, decision)
            if isinstance(proposal := decision.outcomes.get(feature), Action):
                outcome, check = await proposal.weighed(decision, request, self._mode), None
                if isinstance(outcome, Action) and outcome.grounds:
                    outcome, check = await self._confirmed(outcome, round_, request)
                decision = replace(decision.having(feature, outcome), check=check or decision.check)
        return decision

    async def _confirmed(
        self, action: Action, round_: Round, request: ModelRequest[Any]
    ) -> tuple[Outcome, dict[str, Any] | None]:
        """The action, or why a result that it rests on does not pass, and any check's marker."""
        checker = Checker(request, round_.head.message, self._options, self._memory)
        checks, marker = checker.checks, None
        checker.warn_if_missing(action.grounds)
        found = await self._off_the_loop(round_, checks.review, action.grounds)
        if isinstance(found, NeedsCheck):
            marker = await checker.ask(found.questions, self._mode)
            found = await self._off_the_loop(round_, checks.review, action.grounds)
        if isinstance(found, NeedsCheck):  # Another thread has crowded a form out of memory.
            found = Declined(stored.Reason.UNCHECKED)
        return found if isinstance(found, Declined) else replace(action, confirmed=found), marker

    async def _off_the_loop(self, round_: Round, judge: Callable[[Any], _T], given: object) -> _T:
        if self._mode is Mode.SYNC or round_.size <= _QUICK_SIZE:
            return judge(given)
        return await run_in_executor(None, judge, given)

    async def _act(self, action: Action, decision: Decision, request: ModelRequest[Any]) -> Said:
        """Deliver an answer or calls in the model's place."""
        message, round_ = action.message(decision), decision.round
        message.id = str(uuid.uuid4())
        message.response_metadata |= _check_mark(decision)
        # A named agent signs its messages. An unnamed one can inherit its caller's name in the
        # config, so the two must agree.
        if _upstream.agent_name() == round_.head.message.name:
            message.name = round_.head.message.name
        await stream_message(message, request.model, self._mode)
        run_notes().answered.add(round_.id)
        update = watch(message, request, self._options) | _credit(message, request)
        if stored.step_of(message).get("step") == 1:
            sent, same_id = round_.head.as_sent, {"id": round_.head.message.id}
            update[stored.CHAIN_CALL_KEY] = sent and sent.model_copy(update=same_id)
        response = ModelResponse([message], getattr(action, "structured", None))
        return response, {**update, stored.RETURNED_KEY: round_.id}

    async def _call_model(self, request: ModelRequest[Any], handler: Handler) -> Said:
        options, decision = self._options, self._decision
        marks = decision.marks_for_model() | _check_mark(decision) if decision else {}
        warn_of_misspelt_names(request.tools, options)
        thread, may_ask = request.state["messages"], request.response_format is None
        given = Outgoing(
            messages=request.messages,
            tools=request.tools,
            thread=thread,
            marks=marks,
            may_ask=may_ask,
        )
        outgoing = prepared(given, self._features, options)
        if outgoing.detour:
            message, update = outgoing.detour
            run_notes().give_back(1)
            return ModelResponse([message]), update | _upstream.model_call_credit(request.state)
        ours = [tool for feature in self._features for tool in feature.tools]
        sent = _sent(request, outgoing, offered(outgoing.tools, outgoing.own_tools, ours))
        is_refused = stored.UNOFFERED_KEY in outgoing.keys
        response = None if is_refused else await self._unless_refused(sent, handler)
        if response is None:
            marks[stored.UNOFFERED_KEY] = True
            sent = _sent(request, outgoing, offered(request.tools, (), ours))
            response = await self._mode.result(handler(sent))
        message, *results = response.result
        update = watch(message, request, options) | self._free_call(message, request)
        for note in outgoing.on_message:
            update |= note(message, sent.tools)
        if stored.CALLS_KEY in update:
            update[stored.INSTRUCTIONS_KEY] = instructions_in(request)
            if run_notes().is_detached:  # Other middleware calls us in a thread with no context.
                update |= self._refusing_chain(message)
        if decision and stored.SHADOW_KEY in marks:
            update[stored.RETURNED_KEY] = decision.round.id
        if marks:
            marked = {"response_metadata": message.response_metadata | marks}
            response = replace(response, result=[message.model_copy(update=marked), *results])
        return response, update

    async def _unless_refused(self, sent: ModelRequest[Any], handler: Handler) -> Any:
        """The model's response, or `None` if it would have fared better without our tools."""
        try:
            response = await self._mode.result(handler(sent))
            if not (self._options.changes_tools and _upstream.has_merged_calls(response.result[0])):
                return response
        except Exception as error:
            if not (self._options.changes_tools and _upstream.is_due_to_our_tools(error)):
                raise
        logger.warning("The model could not take our tools, so this thread goes on without them.")
        return None

    def _free_call(self, message: AIMessage, request: ModelRequest[Any]) -> dict[str, int]:
        """Keep a call that only our tools caused out of the run's limits, once in a run.

        That is a lone signal, or a chain. A chain's first step then counts in its place, so that
        the last call within the limit still gets as far as a call to a tool would.
        """
        calls = message.tool_calls
        is_for_ours = bool(calls) and all(self._options.is_ours(call["name"]) for call in calls)
        if not is_for_ours or (notes := run_notes()).free_calls:
            return {}
        notes.free_calls = [call["id"] for call in calls]
        notes.give_back(1)
        return _upstream.model_call_credit(request.state)


def _credit(message: AIMessage, request: ModelRequest[Any]) -> dict[str, int]:
    """Keep a message of ours out of a model-call limit, unless it counts for its chain."""
    if (step := stored.step_of(message)) and step["chain"] in run_notes().free_calls:
        run_notes().free_calls = []
        return {}
    return _upstream.model_call_credit(request.state)


def prepared(outgoing: Outgoing, features: Sequence[Feature], options: Options) -> Outgoing:
    """What the model is to be sent."""
    put_results_first(outgoing, options)
    outgoing.keys = keys = _history.marker_keys(outgoing.messages)
    outgoing.messages = _history.with_earlier_returns(outgoing.messages, keys, options)
    for feature in reversed(features):  # What was made last is folded in first.
        feature.add_to(outgoing)
    if stored.UNSAID_KEY in keys or stored.UNSAID_KEY in outgoing.marks:
        outgoing.messages = _history.with_unsaid_notes(outgoing.messages, outgoing.marks)
    return outgoing


def why_model_is_called() -> str:
    """Why no answer or step took the place of the model call that is under way."""
    decision = getattr(_running.get(), "_decision", None)
    return " ".join(events.describe(f, decision) for f in decision.outcomes) if decision else ""


def _sent(request: ModelRequest[Any], outgoing: Outgoing, tools: list[Any]) -> ModelRequest[Any]:
    is_same = tools is request.tools and outgoing.messages is request.messages
    return request if is_same else request.override(tools=tools, messages=outgoing.messages)


def _check_mark(decision: Decision) -> dict[str, Any]:
    return {stored.CHECK_KEY: decision.check} if decision.check else {}
