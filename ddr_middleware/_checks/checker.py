"""Finds the model that checks, and asks it."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from langchain.agents.middleware import ModelRequest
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

_ADVICE = "It checks no more results. Pass checker= a more capable model."
_MAX_UNUSABLE = 5  # A model that has never given a usable answer is not asked for ever.


class Checker:
    """The model that checks one round, if there is one that can be trusted to."""

    def __init__(
        self, request: ModelRequest[Any], said: AIMessage, options: Options, memory: Memory
    ) -> None:
        self._options, self._memory = options, memory
        self._model: Model | None = None if isinstance(options.checker, bool) else options.checker
        inner = _upstream.layers_of(self._model or request.model)[-1]
        # A check would use up the script of any fake but ours, and a fake names no provider.
        is_real = said.response_metadata.get("model_provider") or hasattr(type(inner), "checks")
        if options.checker is True and is_real:
            settings = request.model_settings  # Such as a tenant's header, or `store=False`.
            self._model = request.model.bind(**settings) if settings else request.model
        names = map(vars(inner).get, ("model_name", "model", "model_id"))
        self._name = f"{type(inner).__name__} {next((n for n in names if isinstance(n, str)), '')}"
        has_checker = self._model is not None and self._name not in memory.found_out
        self.checks = Checks(memory, has_checker=has_checker)

    def warn_if_missing(self, grounds: Sequence[Ground]) -> None:
        is_needed = any(isinstance(ground, Question) for ground in grounds)
        if is_needed and self._model is None and self._options.checker is True:
            self._options.warn_once(
                "checker",
                "The agent's model names no provider, so it checks no result. Pass checker= a "
                "chat model, or checker=False.",
            )

    async def ask(self, questions: Sequence[Question], mode: Mode) -> dict[str, Any] | None:
        """Make one request, learn from its answer, and return the marker that records it."""
        memory, verdicts = self._memory, list[Verdict | None]([None] * len(questions))
        is_on_trial = self._name not in memory.trusted
        if self._model is None or (is_on_trial and memory.unusable[self._name] >= _MAX_UNUSABLE):
            self._options.warn_once("unusable", f"The checker's answers cannot be read. {_ADVICE}")
            self.checks.learn(questions, verdicts)
            return None
        asked = [QUIET_FAILURES[0], *questions, QUIET_FAILURES[1]] if is_on_trial else questions
        token = being_asked.set(asked)
        try:
            answer = await side_call(self._model, messages_for(asked), CHECK_KEY, mode)
        finally:
            being_asked.reset(token)
        answer = answer if isinstance(answer, AIMessage) else AIMessage("")
        given = verdicts_in(answer.text, asked) if _upstream.ended_normally(answer) else None
        if given is None:
            memory.unusable[self._name] += bool(answer.text)
        elif self._is_trusted(answer, [given.pop(0), given.pop()] if is_on_trial else []):
            verdicts = list(given)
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

    def _is_trusted(self, answer: AIMessage, on_failures: Sequence[Verdict]) -> bool:
        memory, answered_by = self._memory, answer.response_metadata.get("model_name")
        if any(verdict.word != "no" for verdict in on_failures):
            memory.found_out.add(self._name)
            logger.warning("The checker passed a failure that was put in to test it. %s", _ADVICE)
        elif on_failures:
            memory.trusted[self._name] = answered_by
        elif memory.trusted.get(self._name) != answered_by:  # A fallback, yet to be tested.
            memory.trusted.pop(self._name, None)
        self.checks.has_checker = self._name not in memory.found_out
        return self.checks.has_checker and self._name in memory.trusted
