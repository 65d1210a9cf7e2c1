"""Finds the model that checks, and asks it."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import AIMessage

from ddr_middleware import _upstream
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import Ground, Question, Verdict
from ddr_middleware._checks.request import QUIET_FAILURES, messages_for, verdicts_in
from ddr_middleware._checks.review import Checks
from ddr_middleware._checks.side_call import Model, side_call
from ddr_middleware._options import Options, logger
from ddr_middleware._round.mode import Mode
from ddr_middleware._stored import CHECK_KEY

# The questions of the request that is under way, by which `ScriptedChatModel` knows a check.
being_asked: ContextVar[Sequence[Question]] = ContextVar("ddr_check", default=())


_MAX_UNUSABLE = 5  # A model that has never given a usable answer is not asked for ever.


class Checker:
    """The model that checks one round, if there is one that can be trusted to."""

    def __init__(self, model: Model, said: AIMessage, options: Options, memory: Memory) -> None:
        self._options = options
        self._model: Model | None = None if isinstance(options.checker, bool) else options.checker
        provider, name = map(said.response_metadata.get, ("model_provider", "model_name"))
        self._name = f"{provider} {name}" if options.checker is True else ""
        # A check would use up the script of any fake but ours, and a fake names no provider.
        if options.checker is True and (provider or _is_scripted(model)):
            self._model = model
        is_usable = self._model is not None and memory.trust.get(self._name) is not False
        self.checks = Checks(memory, has_checker=is_usable)

    @property
    def _trust(self) -> bool | None:
        return self.checks.memory.trust.get(self._name)

    def warn_if_missing(self, grounds: Sequence[Ground]) -> None:
        is_needed = any(isinstance(ground, Question) for ground in grounds)
        if is_needed and self._model is None and self._options.checker is True:
            self._options.warn_once(
                "checker",
                "The agent's model names no provider, so it checks no result. Pass checker= a "
                "chat model, or checker=False.",
            )

    async def ask(self, questions: Sequence[Question], mode: Mode) -> dict[str, Any]:
        """Make one request, learn from its answer, and give the marker that records it."""
        assert self._model is not None
        first, last = ((), ()) if self._trust else (QUIET_FAILURES[:1], QUIET_FAILURES[1:])
        asked = [*first, *questions, *last]
        token = being_asked.set(asked)
        try:
            answer = await side_call(self._model, messages_for(asked), CHECK_KEY, mode)
        finally:
            being_asked.reset(token)
        answer = answer if isinstance(answer, AIMessage) else AIMessage("")
        given = verdicts_in(answer.text, asked) if _upstream.ended_normally(answer) else None
        if given and first:
            self._trust_if(given.pop(0).word == given.pop().word == "no")
        elif first and answer.text:
            self.checks.memory.unusable[self._name] += 1
            if self.checks.memory.unusable[self._name] >= _MAX_UNUSABLE:
                self._trust_if(False)
        verdicts: Sequence[Verdict | None] = (self._trust and given) or [None] * len(questions)
        self.checks.learn(questions, verdicts)
        return {
            "model": answer.response_metadata.get("model_name"),
            "usage": dict(answer.usage_metadata or {}),
            "verdicts": [
                {
                    "tool_call_id": question.call["id"],
                    "tool": question.tool,
                    "question": question.kind,
                    "verdict": verdict and verdict.word,
                }
                for question, verdict in zip(questions, verdicts, strict=True)
            ],
        }

    def _trust_if(self, has_passed: bool) -> None:
        trust = self.checks.memory.trust
        if has_passed:
            trust.setdefault(self._name, True)  # Another thread may have found it out.
            return
        trust[self._name] = self.checks.has_checker = False
        logger.warning(
            "The checker did not catch the failures that were put in to test it, so it checks no "
            "more results. Pass checker= a more capable model."
        )


def _is_scripted(model: Model) -> bool:
    return hasattr(type(vars(model).get("bound", model)), "checks")
