"""A model that has no memory: it reads what it is sent, and carries the job on from there."""

import re
from dataclasses import dataclass

from ddr_middleware.testing import call, chain
from tests.support.twin.desk import ARGUMENTS, LOOKUPS, PRICE, QUESTION, RECORDS, Field, sources

REPORT = "Report:"
CLAIM = re.compile(r"I did (\w+)\.")

_QUESTION = re.compile(r"Please do: ([\w ]+)\..*")
# A chain's step, a follow-up, or an entry of a summary.
_HEADING = re.compile(r"^(?:Step \d+,|Also called|Result of) (\w+).*:\n", re.MULTILINE)
_CUT_OFF_STEP = re.compile(r"step \d+ \((\w+)\)(, which failed)?")
_GONE = ("[cleared]", "[It ran.", "[Output omitted.]")
_VALUE = r"[A-Z]+\d+|\d+|\w+@\w+\.\w+"


def read(messages):
    """The last question and, by tool, the latest result since. `None` is one that is gone."""
    seen, names = {}, {}
    for message in messages:
        if message.type == "ai":
            names |= {made["id"]: made["name"] for made in message.tool_calls}
            continue
        own, *rest = _HEADING.split(message.text)
        results = list(zip(rest[::2], rest[1::2], strict=True))
        if message.type == "tool":
            results.insert(0, (names.get(message.tool_call_id, message.name), own))
        elif asked := _QUESTION.search(own):
            seen = {QUESTION: asked[0]}
        elif steps := _CUT_OFF_STEP.findall(own):
            results = [(name, "Error" if failed else _GONE[0]) for name, failed in steps]
        for name, text in results:
            text = text.partition("\n\nNot run:")[0].strip()
            seen[name] = seen.get(name) if text.startswith(_GONE) else text
    return seen


def summary(messages):
    """A summary that loses nothing."""
    seen = read(messages)
    asked = seen.pop(QUESTION, "")
    return "\n".join([asked, *(f"Result of {n}:\n{text or _GONE[0]}" for n, text in seen.items())])


@dataclass(frozen=True)
class Policy:
    """The model's habits. It uses a tool or an argument of ours only where it is offered.

    Attributes:
        ending: It asks for the "output", writes a "reply" ahead, or sends the signal "alone".
        chains_after: How many results it reads before it writes a chain.
        guesses: Whether that chain may name a tool that only the question mentions.
        pairs: Whether it makes the last two calls at once, if neither needs the other.
    """

    ending: str | None = "reply"
    chains_after: int = 0
    guesses: bool = False
    pairs: bool = False

    def respond(self, messages, offered):
        """The next message. `offered` has the parameters of each tool, by its name."""
        seen = read(messages)
        if QUESTION not in seen:
            return "What can I do for you?"
        tasks = _QUESTION.match(seen[QUESTION])[1].split()
        has_ended = self.ending == "alone" and "return_direct" in seen
        left = [] if has_ended else _left(tasks, seen, offered)
        if not left:
            if self.ending == "alone" and "return_direct" in offered.keys() - seen.keys():
                return call("return_direct", reply=f"{REPORT} that is all.")
            return " ".join([REPORT, *(seen.get(task) or "" for task in tasks)])
        # It takes no short cut in work that it has to do a second time.
        is_new = seen.keys().isdisjoint([*left, "return_direct"])
        is_due = is_new and len(seen) == self.chains_after + 1 and "run_steps" not in seen
        if is_due and "run_steps" in offered:
            # A limit spares only one wasted call, and a lone signal may be another.
            guesses = self.guesses and self.ending != "alone"
            steps = _left(tasks, seen, ARGUMENTS) if guesses else left
            return chain(*self._ended(_calls(steps, seen), offered))
        is_pair = self.pairs and len(left) == 2 and left[0] not in sources(left[1])
        calls = _calls(left if is_pair else left[:1], seen)
        return self._ended(calls, offered) if is_new and len(calls) == len(left) else calls

    def _ended(self, calls, offered):
        if self.ending not in ("output", "reply"):
            return calls
        reply = " ".join(_sentence(made["name"], n) for n, made in enumerate(calls, 1))
        has_reply = self.ending == "reply"
        if "return_direct" in offered:
            return [*calls, call("return_direct", **{"reply": reply} if has_reply else {})]
        if "return_direct" in offered.get(calls[-1]["name"], ()):
            calls[-1]["args"] |= {"return_direct_reply": reply} if has_reply else {}
            calls[-1]["args"] |= {"return_direct": True}
        return calls


def _left(tasks, seen, offered):
    """The calls that can still be made. After an action that went wrong there are none."""
    if any(task not in LOOKUPS and _went_wrong(seen.get(task)) for task in tasks):
        return []
    left = []

    def plan(task):
        for value in ARGUMENTS[task].values():
            if isinstance(value, Field) and not _value(value, seen):
                is_unread = seen.get(value.source) is None
                if not (is_unread and (value.source in left or plan(value.source))):
                    return False
        left.extend([task] if task in offered else [])
        return task in offered

    for task in tasks:
        is_the_answer = task == tasks[-1] and task in LOOKUPS
        if task not in left and (task not in seen or (is_the_answer and seen[task] is None)):
            plan(task)
    return left


def _went_wrong(result):
    return result is not None and not re.search(rf'^OK$|"refunded": {PRICE}\b', result, re.M)


def _value(field, seen):
    found = re.search(rf'"{field.name}": "({_VALUE})"', seen.get(field.source) or "")
    return found and found[1]


def _calls(tasks, seen):
    def written(value):
        if not isinstance(value, Field):
            return value
        return _value(value, seen) or _placeholder(tasks.index(value.source) + 1, value.name)

    return [call(t, **{name: written(v) for name, v in ARGUMENTS[t].items()}) for t in tasks]


def _sentence(task, number):
    if task in LOOKUPS:
        return f"I found {_placeholder(number, next(iter(RECORDS[task])))}."
    return f"I did {task}."


def _placeholder(number, name):
    return f"{{{{{number}.{name}}}}}"
