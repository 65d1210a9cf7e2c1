"""Restore the thread that the agent stored, where a log lacks our markers or holds what was sent.

A logged request has a chain's steps and the follow-ups inside one result. Their wording is frozen,
so it is safe to read back.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.sizes import message_tokens
from ddr_middleware.measure._logs import Conversation

Exchange = list[BaseMessage]

PRESUMED = "presumed"  # The id of a direct return that the log shows only by its lack of a call.

_OUR_ID = re.compile("call_[0-9a-f]{32}")
_STEP = re.compile(r"(?:^|\n\n)Step (\d+), [^\s,]+(, failed)?:\n")
_NOT_RUN = re.compile(r"\n\nNot run: step \d.*\Z")
_FOLLOW_UP = re.compile(r"\n\nAlso called ([^\s(]+)\((\{.*\})\):\n")


class Thread:
    """A conversation as the agent stored it. A message's id is its position in the log.

    Attributes:
        rounds: By the id of each message in the model's role, the round before it, and what the
            middleware says to any request in that.
        sent: By the id of each exchange's first message, the tokens that later requests hold of it.
    """

    def __init__(self, log: Conversation, options: core.Options) -> None:
        logged, history = list(_numbered(log.messages, options)), set(map(str, log.unbilled))
        self.exchanges = [_unfolded(exchange, options) for exchange in _exchanges(logged)]
        if log.source != "thread":
            self.exchanges[-1:] = _presumed(self.exchanges[-1], options)
        self.messages: list[BaseMessage] = []
        self.rounds: dict[str | None, tuple[core.Round | None, object]] = {}
        for head, *rest in self.exchanges:
            if isinstance(head, AIMessage):
                round_ = core.read_round(self.messages, options)
                self.rounds[head.id] = round_, round_ and _judged(head, round_, options, history)
            self.messages += (head, *rest)

        heads, current = {exchange[0].id for exchange in self.exchanges}, None
        self.sent = Counter[str | None]()
        for message in core.as_sent(logged, options):
            current = message.id if message.id in heads else current
            self.sent[current] += message_tokens(message)
        for message in (m for m in logged if m.type == "ai" and m.text == core.REPEATED_ANSWER):
            outcome = self.rounds.get(message.id, (None, None))[1]
            message.content = outcome.text if isinstance(outcome, core.Answer) else message.content


def _judged(
    after: AIMessage, round_: core.Round, options: core.Options, history: Set[str]
) -> object:
    """Judge a round's request again, and mark a return whose log has no place for our marker."""
    marks, notes = after.response_metadata, (core.REPEATED_ANSWER, core.OMITTED_ANSWER)
    is_asked = round_.ask or round_.running_chain or core.SHADOW_KEY in marks or after.text in notes
    outcome = core.decide(round_, options) if is_asked else None
    if makes_calls(after) or {core.SHADOW_KEY, core.DECLINED_KEY} & marks.keys():
        return outcome
    own = (*notes, outcome.text) if isinstance(outcome, core.Answer) else notes
    is_unbilled = after.id in history and round_.requested  # In a trace, no model call wrote it.
    if is_unbilled or (after.text in own and not after.usage_metadata):
        marks.setdefault(core.ANSWER_KEY, {})
    return outcome


def _exchanges(messages: Sequence[BaseMessage]) -> list[Exchange]:
    """Each message of a user or the model, with the results and our calls that follow it."""
    found: list[Exchange] = []
    for message in messages:
        if not (found and (message.type == "tool" or core.is_made(message))):
            found.append([])
        found[-1].append(message)
    return found


def makes_calls(message: AIMessage) -> bool:
    return bool(message.tool_calls or message.invalid_tool_calls)


def calls_in(exchange: Iterable[BaseMessage]) -> list[ToolCall]:
    return [call for m in exchange if isinstance(m, AIMessage) for call in m.tool_calls]


def pairs_in(exchange: Exchange) -> list[tuple[ToolCall, ToolMessage]]:
    results = {m.tool_call_id: m for m in exchange if isinstance(m, ToolMessage)}
    return [(call, results[call["id"]]) for call in calls_in(exchange) if call["id"] in results]


def decline_of(message: BaseMessage) -> tuple[str | None, object]:
    """The code of the logged reason for calling the model, and the tool at fault."""
    marker = message.response_metadata.get(core.DECLINED_KEY)
    if isinstance(marker, dict) and isinstance(code := marker.get("reason"), str):
        return code, marker.get("tool")
    return None, None


def wording_of(code: str) -> str:
    return next((reason.value for reason in core.Reason if reason.code == code), code[:100])


def _numbered(messages: Sequence[BaseMessage], options: core.Options) -> Iterator[BaseMessage]:
    """Copies whose ids are their positions, with the markers of steps that the log dropped."""
    chain_id = ""
    left: Sequence[core.Step] = ()
    for at, original in enumerate(messages):
        metadata = dict(original.response_metadata)
        if not decline_of(original)[0]:
            metadata.pop(core.DECLINED_KEY, None)
        message = original.model_copy(update={"id": str(at), "response_metadata": metadata})
        if isinstance(message, AIMessage):
            made = [c["name"] for c in message.tool_calls if _OUR_ID.fullmatch(c["id"] or "")]
            is_next = made and made == [step.tool for step in left[: len(made)]]
            if is_next and not (message.text or message.usage_metadata):
                metadata.setdefault(core.STEP_KEY, core.step_marker(chain_id, left[0].number))
                left = left[len(made) :]
            else:
                chain_id, left = core.chain_in(message, options)
        yield message


def _unfolded(exchange: Exchange, options: core.Options) -> Exchange:
    """An exchange with each step and follow-up as a call of its own."""
    chain_id, steps = core.chain_in(exchange[0], options)
    levels: defaultdict[int, list[tuple[ToolCall, ToolMessage]]] = defaultdict(list)
    stored, made = [], []
    for message in exchange:
        if isinstance(message, ToolMessage):
            message = _without_follow_ups(message, levels)
            if steps and message.tool_call_id == chain_id and message.text != core.CHAIN_RESULT:
                _, *parts = _STEP.split(_NOT_RUN.sub("", message.text))
                for step, failed, output in zip(steps, parts[1::3], parts[2::3], strict=False):
                    made += _step(chain_id, step, output, failed=bool(failed))
                update = {"content": core.CHAIN_RESULT} if parts else {"status": "error"}
                message = message.model_copy(update=update)
        stored.append(message)
    for level, pairs in sorted(levels.items()):
        calls, results = zip(*pairs, strict=True)
        marker = {core.FOLLOW_KEY: {"level": level}}
        made += [AIMessage("", tool_calls=calls, response_metadata=marker), *results]
    return stored + made


def _presumed(last: Exchange, options: core.Options) -> list[Exchange]:
    """A log of model calls that ends on a request ends on a return: a decline is one more call."""
    chain_id, steps = core.chain_in(last[0], options)
    granted = [*last, *(ToolMessage("", tool_call_id=call["id"]) for call in calls_in(last))]
    granted += (made for step in steps for made in _step(chain_id, step, ""))
    if len(last) > 1 or not ((round_ := core.read_round(granted, options)) and round_.requested):
        return [last]
    answer = AIMessage("\n".join(round_.replies), response_metadata={core.ANSWER_KEY: {}})
    return [granted, [answer.model_copy(update={"id": PRESUMED})]]


def _step(chain_id: str, step: core.Step, output: str, *, failed: bool = False) -> Exchange:
    call = ToolCall(name=step.tool, args=step.args, id=f"{chain_id}-{step.number}")
    marker = {core.STEP_KEY: core.step_marker(chain_id, step.number)}
    return [
        AIMessage("", tool_calls=[call], response_metadata=marker),
        ToolMessage(output, tool_call_id=call["id"], status="error" if failed else "success"),
    ]


def _without_follow_ups(
    result: ToolMessage, levels: defaultdict[int, list[tuple[ToolCall, ToolMessage]]]
) -> ToolMessage:
    """A result's own output. The follow-ups at its end are added to `levels`."""
    own, *parts = _FOLLOW_UP.split(result.text, core.MAX_FOLLOW_UPS)
    try:
        arguments = list(map(json.loads, parts[1::3]))
    except (ValueError, RecursionError):
        return result
    outputs = [(0, own)]
    for name, args, output in zip(parts[::3], arguments, parts[2::3], strict=True):
        # The text does not say which output a call followed, but its arguments came from that.
        level, _ = max(outputs, key=lambda o: sum(str(value) in o[1] for value in args.values()))
        call = ToolCall(name=name, args=args, id=f"{result.tool_call_id}+{len(outputs)}")
        levels[level + 1].append((call, ToolMessage(output, tool_call_id=call["id"], name=name)))
        outputs.append((level + 1, output))
    return result.model_copy(update={"content": own}) if parts else result
