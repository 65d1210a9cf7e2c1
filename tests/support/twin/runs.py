"""Runs a case's job, and records all that can be seen of it from outside."""

import asyncio
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.twin import desk, layers
from tests.support.twin.layers import CALLED, READ, RESULTS, SAID
from tests.support.twin.policy import REPORT, read

_CONFIG = {"configurable": {"thread_id": "1"}, "recursion_limit": 300}
_SELECTION = "ToolSelectionResponse"


@dataclass
class Turn:
    """One question.

    Attributes:
        ran: The calls that took effect, with their arguments.
        calls: How many calls the "model" got, and how many it made to all "tools" and to each.
        awaited: The tools that the model has just called.
        unread: The tools whose result was gone by the time that the model could have read it.
        follow_ups_read: For each request, whether it held any.
        ending: The last message, or the exception that ended the turn.
    """

    ran: list = field(default_factory=list)
    calls: Counter = field(default_factory=Counter)
    longest_request: int = 0
    awaited: list = field(default_factory=list)
    unread: set = field(default_factory=set)
    follow_ups_read: list = field(default_factory=list)
    ending: AIMessage | Exception | None = None

    @property
    def actions(self):
        return Counter(f"{name} {given}" for name, given in self.ran if name in desk.ACTIONS)

    @property
    def is_direct(self):
        return isinstance(self.ending, AIMessage) and is_direct_return(self.ending)

    @property
    def is_finished(self):
        is_said = isinstance(self.ending, AIMessage)
        return self.is_direct or (is_said and self.ending.text.startswith(REPORT))


class Run:
    """A job that has been run.

    Attributes:
        free: The bare run with no budgets. Without it, this run leaves them out.
        texts: All that turned up, by place.
        offered: The names of the tools that the model was ever offered.
        markers: The metadata keys of the assistant's messages.
        thread: The stored messages at the end.
        chains: How many the model wrote.
    """

    def __init__(self, case, *, free=None, with_ours=False, turns=None):
        self.case, self.free = case, free
        self.ran, self.turns, self.offered, self.markers = [], [], set(), set()
        self.texts, self.thread, self.chains = defaultdict(str), [], 0
        self.model = ScriptedChatModel(itertools.repeat(self._respond), verdicts=_verdict)
        middleware = [
            o.build(self) for o in case.others if free or not isinstance(o, layers.Budget)
        ]
        if with_ours:
            middleware.insert(case.place, _ours(case))
        is_kept = case.turns[1:] or case.layers_of(layers.Review) or "asks" in case.quirks.values()
        self._agent = create_agent(
            self.model,
            desk.tools(case.quirks, self.ran),
            middleware=middleware,
            checkpointer=InMemorySaver() if is_kept else None,
        )
        for tasks in case.turns[:turns]:
            if not self._ask(tasks).is_finished:
                break
        for request in (*self.model.requests, *self.model.checks):
            self.texts[READ] += " ".join(message.text for message in request.messages)
        self.texts[CALLED] += str(self.ran)

    def _ask(self, tasks):
        self.turns.append(turn := Turn())
        given, start = {"messages": [("user", desk.question(tasks))]}, len(self.ran)
        try:
            while pauses := self._stream(given):
                given = Command(resume={pause.id: self._answer(pause.value) for pause in pauses})
        except Exception as error:
            turn.ending = error
        turn.ran = self.ran[start:]
        return turn

    def _stream(self, given):
        """Run until the turn ends or pauses, and give the pauses."""
        pauses, options = {}, {"config": _CONFIG, "stream_mode": ["messages", "values"]}

        def note(mode, data):
            if mode == "messages":
                self._note(data[0])
                return
            pauses.update({pause.id: pause for pause in data.get("__interrupt__", ())})
            self.thread = data.get("messages", self.thread)
            for message in data.get("messages", ())[-1:]:
                self._note(message)
                self.turns[-1].ending = message

        async def note_all():
            async for event in self._agent.astream(given, **options):
                note(*event)

        if self.case.is_async:
            asyncio.run(note_all())
        else:
            for event in self._agent.stream(given, **options):
                note(*event)
        return list(pauses.values())

    def _note(self, message):
        if isinstance(message, AIMessage):
            self.markers |= message.response_metadata.keys()
            self.texts[SAID] += f"{message.text}{message.response_metadata or ''}"
            self.texts[CALLED] += str(message.tool_calls)
        elif message.type == "tool":
            self.texts[RESULTS] += message.text

    def _answer(self, asked):
        if asked == "How much?":
            return 5
        (review,) = self.case.layers_of(layers.Review)
        if review.mode == "per_call":
            return review.decide(asked)
        return {"decisions": [review.decide(action) for action in asked["action_requests"]]}

    def _respond(self, messages):
        requests, turn = self.model.requests, self.turns[-1]
        if layers.RetryModel(len(requests)) in self.case.others:
            raise ConnectionError("The model is busy.")
        specs = [tool["function"] for tool in requests[-1].tools]
        offered = {spec["name"]: spec["parameters"].get("properties", {}) for spec in specs}
        if _SELECTION in offered:
            tasks = self.case.turns[len(self.turns) - 1]
            return call(_SELECTION, tools=[t for t in tasks if repr(t) in str(offered)])
        assert turn.calls["model"] < 20, "The model goes round in circles."
        self.offered |= offered.keys()
        said = self.case.policy.respond(messages, offered)
        self.chains += isinstance(said, dict) and said["name"] == "run_steps"
        names = [made["name"] for made in said] if isinstance(said, list) else []
        asked = max((n for n, m in enumerate(messages) if m.type == "human"), default=0)
        turn.unread |= {name for name in turn.awaited if read(messages).get(name) is None}
        # The signal's result takes a place among those that are kept, as any call's does.
        turn.awaited = [] if "return_direct" in names else names
        turn.follow_ups_read.append(any("Also called" in m.text for m in messages[asked:]))
        turn.calls.update(["model", *names, *["tools"] * len(names)])
        turn.longest_request = max(turn.longest_request, len(messages) - asked)
        if self.case.reuses_ids and not isinstance(said, str):
            calls = said if isinstance(said, list) else [said]
            return [made | {"id": f"call_{n}"} for n, made in enumerate(calls)]
        return said


def _ours(case):
    return DirectReturnMiddleware(
        trigger=case.trigger,
        chain=case.chain,
        read_only=desk.LOOKUPS,
        follow=desk.FOLLOW if case.follow else None,
        shadow=case.shadow,
    )


def _verdict(made, text):
    """The checker passes everything, so that only the rules under test keep a run safe."""
    return "lookup" if made["name"] in desk.LOOKUPS else "done"
