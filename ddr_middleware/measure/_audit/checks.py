"""The checks that a log holds, and those that a rewritten round would need."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.bill import Request
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.sizes import Tools, message_tokens
from ddr_middleware.measure._audit.words import is_lookup, name_parts, verb
from ddr_middleware.measure._logs import Conversation
from ddr_middleware.measure._logs.usage import Usage, read_usage
from ddr_middleware.measure._logs.values import listed, mapping
from ddr_middleware.measure._prices import Tiers, hosted_name
from ddr_middleware.measure._tokens import compact_json

ASSUMPTION = (
    'The audit asks no checker. It assumes "done" for an action and "lookup" for a lookup, that '
    "only new ids and creation times are incidental, and that all but raw JSON is fit to show."
)

_INCIDENTAL_NAMES = {"id", "uuid", "created", "timestamp"}
_ID = re.compile(r"(?:#|\b(?i:id)\W{1,2})(\d+)\b|\b([A-Za-z]++[-_]?\d[\w-]*+)")


class Check(NamedTuple):
    """One request to a checker, with each result's tool and whether its verdict was "no"."""

    request: Request
    results: Sequence[tuple[str, bool]]


@dataclass(frozen=True)
class AssumedChecker:
    """Settles one conversation's rounds with the verdicts that a checker would plainly give.

    Attributes:
        memories: One for each kind of request, since each stands for a middleware of its own.
    """

    memories: dict[str, core.Memory]
    tools: Tools
    system: str
    tiers: Tiers

    def outcome(
        self, messages: Sequence[BaseMessage], options: core.Options, kind: str
    ) -> tuple[object, Sequence[Check]]:
        """What comes of the round that these messages end with, and the check that it takes."""
        round_ = core.read_round(messages, options)
        outcome = round_ and core.decide(round_, options)
        if not isinstance(outcome, core.Action):
            return outcome or core.Declined(core.Reason.UNPAIRED), ()
        checks = core.Checks(self.memories[kind], has_checker=options.checker is not False)
        made, found = [], checks.review(outcome.grounds)
        if isinstance(found, core.NeedsCheck):
            asked = list(map(self._in_full, found.questions))
            verdicts = [_assumed(question, options) for question in asked]
            checks.learn(found.questions, verdicts)
            found = checks.review(outcome.grounds)
            items = [{"n": 1, "verdict": word, "incidental": places} for word, places in verdicts]
            sent, answer = core.messages_for(asked), AIMessage(compact_json(items))
            request = Request(self.tiers, message_tokens(*sent), message_tokens(answer))
            results = [(q.tool, v.word == "no") for q, v in zip(asked, verdicts, strict=True)]
            made.append(Check(request, results))
        return found if isinstance(found, core.Declined) else outcome, made

    def _in_full(self, question: core.Question) -> core.Question:
        description = self.tools.get(question.tool, {}).get("description", "")
        system = self.system if question.kind == "fit" else ""
        return replace(question, description=description, system=system)


def _assumed(question: core.Question, options: core.Options) -> core.Verdict:
    tool, text = question.tool, question.text
    if question.kind == "fit":
        return core.Verdict("no" if text.lstrip().startswith(("{", "[")) else "fit")
    if tool in options.read_only or verb(tool) == "lookup" or is_lookup(tool, question.description):
        return core.Verdict("lookup")
    if not isinstance(data := core.read(text), dict):
        return core.Verdict("done", tuple(map("".join, _ID.findall(text))))
    return core.Verdict("done", tuple(k for k in data if _INCIDENTAL_NAMES & {*name_parts(str(k))}))


def marked(messages: Iterable[BaseMessage], pricing: Pricing, agents: Tiers) -> Iterator[Check]:
    """The checks that these messages' markers record."""
    for message in messages:
        if marker := mapping(message.response_metadata.get(core.CHECK_KEY)):
            usage = Usage.of(read_usage(marker.get("usage")))
            tiers = pricing.of_checker(marker.get("model"), agents)
            verdicts = map(mapping, listed(marker.get("verdicts")))
            results = [(str(v.get("tool")), v.get("verdict") == "no") for v in verdicts]
            yield Check(Request(tiers, usage.input, usage.output), results)


def as_check(log: Conversation, pricing: Pricing) -> Check | None:
    """A check is logged like any other model call, but its prompt ends with our wording."""
    messages, wording = log.messages, core.messages_for([])[0].text
    if not (len(messages) == 3 and messages[0].text.endswith(wording)):
        return None
    *sent, answer = messages
    usage = Usage(message_tokens(*sent), message_tokens(answer))
    if isinstance(answer, AIMessage) and answer.usage_metadata:
        usage = Usage.of(answer.usage_metadata)
    entries = [mapping(core.read(line)) for line in sent[1].text.split("\n")]
    words = re.findall(r'"verdict":\s*"(\w+)"', answer.text) + [""] * len(entries)
    tests = {question.text for question in core.QUIET_FAILURES}
    pairs = zip(entries, words, strict=False)
    results = [
        (str(e.get("tool")), w == "no") for e, w in pairs if str(e.get("result")) not in tests
    ]
    model = answer.response_metadata.get("model_name") or log.model
    tiers = pricing.of_checker(model and hosted_name(model, log.provider), agents=())
    return Check(Request(tiers, usage.input, usage.output), results)
