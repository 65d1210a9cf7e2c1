"""The middleware: its options, its features, and LangChain's hooks."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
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
from ddr_middleware._chains import Chains
from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.side_call import Model, chat_model
from ddr_middleware._follow_ups import FollowUps
from ddr_middleware._follow_ups.rules import checked_rules
from ddr_middleware._model_call import ModelCall
from ddr_middleware._options import (
    BOOKKEEPING_TOOLS,
    SIGNAL_NAME,
    Condition,
    Formatter,
    Options,
    Rule,
    tool_names,
)
from ddr_middleware._round.mode import Mode, finish
from ddr_middleware._round.notes import DirectReturnState
from ddr_middleware._round.tool_hook import ToolResult, run_call
from ddr_middleware._signal import Signal
from ddr_middleware._signal.decide import Decide

_HOOKS = (("wrap_model_call", "awrap_model_call"), ("wrap_tool_call", "awrap_tool_call"))


def features_for(options: Options) -> tuple[Chains, Signal, FollowUps]:
    """The features, in the order in which they are asked after a round."""
    return Chains(options), Signal(options), FollowUps(options)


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
        """Create the middleware. One instance can serve many agents, which share its memory.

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
            ignore: The names of bookkeeping tools, whose output is never part of an answer. By
                default they are `write_todos` and `tool_search`.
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
            formatters: By tool name, how its output is shown. `"*"` serves all other tools,
                except the bundled ones and a `direct_result`.

                - A function of the call and its result, such as `as_markdown`: it gives the text.
                - A list of fields: only those are shown.
                - `None`: the output is shown as it is, with no check that it is fit to show.
                - `False`: it is never shown whole. Under `"*"`, nor is a bundled tool's.
            history: What later requests hold of a direct return.

                - `"once"`: the results, and a note in place of a long answer that repeats them.
                - `"keep"`: both, as stored.
                - `"omit"`: notes in place of both, so that the model never reads them.
            shadow: Always call the model, and mark its message where a return would have been.
            tool_name: The signal tool's name, which is `return_direct` by default.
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
        self._features = features_for(self._options)
        self._arguments = next(f.arguments for f in self._features if isinstance(f, Signal))
        self._memory = Memory()
        self.tools = [tool for feature in reversed(self._features) for tool in feature.tools]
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
        return finish(self._model_call(Mode.SYNC).run(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Like `wrap_model_call`, in an async run."""
        self._require_twin("awrap_model_call")
        return await self._model_call(Mode.ASYNC).run(request, handler)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        """Run a call without the trigger's arguments, and mark its result with what really ran."""
        self._require_twin("wrap_tool_call")
        return finish(run_call(request, handler, self._options, Mode.SYNC, self._arguments.strip))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        """Like `wrap_tool_call`, in an async run."""
        self._require_twin("awrap_tool_call")
        return await run_call(request, handler, self._options, Mode.ASYNC, self._arguments.strip)

    def _require_twin(self, hook: str) -> None:
        if hook in self._missing_twins:
            raise NotImplementedError(
                f"{type(self).__name__} overrides the twin of {hook}, which this run would skip. "
                f"Define {hook} too, or run the agent the other way: sync hooks serve invoke() "
                "and stream(), and async hooks serve ainvoke() and astream()."
            )

    def _model_call(self, mode: Mode) -> ModelCall:
        return ModelCall(self._features, self._options, self._memory, mode)
