import asyncio
import dataclasses

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse

from ddr_middleware import ModelJudge
from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.agents import (
    CHAT_UIS,
    SIGNAL,
    build,
    direct_answer,
    marker,
    reply,
    says,
    went_to_model,
)


def voting(vote, kind):
    async def later(_):
        await asyncio.sleep(0)
        return vote

    return {"sync": lambda _: vote, "async": later, "awaitable": lambda r: later(r)}[kind]


@pytest.mark.parametrize("kind", ["sync", "async", "awaitable"])
@pytest.mark.parametrize(
    ("vote", "signal", "trigger"),
    [
        (True, [], "decide"),
        (True, [SIGNAL], "tool"),
        (None, [SIGNAL], "tool"),
        (None, [], None),
        (False, [SIGNAL], None),
        ("no", [SIGNAL], None),
    ],
)
def test_decide_forces_vetoes_or_leaves_it_to_the_request(run, kind, vote, signal, trigger):
    state = run(build([says("a"), *signal], options={"decide": voting(vote, kind)})[0])
    assert went_to_model(state) if trigger is None else marker(state)["trigger"] == trigger


def test_an_async_decide_works_in_a_sync_run_under_a_running_loop():
    agent, _ = build(says("a"), options={"decide": voting(True, "async")})

    async def notebook_cell():
        return agent.invoke({"messages": "Go"})

    assert direct_answer(asyncio.run(notebook_cell())) == "a"


def test_decide_sees_the_round_without_the_signal():
    seen = []
    agent, _ = build(
        [reply("Got {{1}}"), says("a"), call("write_todos")], options={"decide": seen.append}
    )
    state = agent.invoke({"messages": "Go"}, context={"user": "Ada"})
    (round_,) = seen
    assert [made["name"] for made in round_.calls] == ["echo", "write_todos"]
    assert [result.content for result in round_.results] == ["a", "Updated the list."]
    assert (round_.requested, round_.answer) == (True, "Got a")
    assert list(round_.messages) == state["messages"][:-1]
    assert round_.runtime.context == {"user": "Ada"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        round_.requested = False


@pytest.mark.parametrize(
    "step", [call("broken"), says("Error: x"), says(""), call("final", text="a")]
)
def test_decide_cannot_force_past_the_safety_rules_or_allow(run, declines, step):
    options = {"decide": lambda _: True, "allow": ["echo", "broken"]}
    assert went_to_model(run(build(step, options=options)[0]))
    assert len(declines()) == (step["name"] == "final"), "only a request leaves a record"


def judged(*verdicts, step=None):
    judge = ScriptedChatModel(verdicts)
    agent, _ = build(step or says("a"), options={"trigger": None, "decide": ModelJudge(judge)})
    return agent, judge


@pytest.mark.parametrize("verdict", ["yes", "Yes.", " **YES**\n"])
def test_the_judges_clear_yes_returns(run, verdict):
    agent, judge = judged(verdict)
    assert direct_answer(run(agent, "Show the letter")) == "a"
    assert "Show the letter" in judge.requests[0].messages[-1].content


@pytest.mark.parametrize("verdicts", [["no"], ["Yes, but no"], ["yes?"], ["yesterday"], [""], []])
def test_anything_else_from_the_judge_is_a_no_an_error_included(run, verdicts):
    assert went_to_model(run(judged(*verdicts)[0]))


def test_the_judge_reads_a_bounded_excerpt(run):
    agent, judge = judged("yes", step=[says(f"start {'word ' * 9_000} end")] * 20)
    run(agent, "Show " * 9_000)
    sent = "".join(message.content for message in judge.requests[0].messages)
    assert len(sent) < 6_000
    assert "start" in sent
    assert " end" in sent


def test_the_judge_reads_the_output_that_a_reply_would_hide(run):
    judge = ScriptedChatModel(["no"])
    agent, _ = build(
        [says("Seat 14C is Ann"), reply("Booked.")], options={"decide": ModelJudge(judge)}
    )
    assert went_to_model(run(agent))
    assert '"tool_outputs": "Seat 14C is Ann"' in judge.requests[0].messages[-1].content


@pytest.mark.filterwarnings("ignore:.*v3")
@pytest.mark.parametrize("ui", CHAT_UIS)
@pytest.mark.parametrize("bound", [False, True])
def test_the_judges_tokens_never_reach_the_stream(ui, bound):
    judge = ScriptedChatModel(["yes"])
    decide = ModelJudge(judge.bind(temperature=0) if bound else judge)
    assert CHAT_UIS[ui](build(says("a"), options={"decide": decide})[0], {"messages": "Go"}) == [
        "a"
    ]


def test_the_judges_tokens_are_counted(run):
    usage, (agent, judge) = UsageMetadataCallbackHandler(), judged("yes")
    own = run(agent, "Go", {"callbacks": [usage]})["messages"][1].usage_metadata
    assert usage.usage_metadata["scripted"]["output_tokens"] == own["output_tokens"] + 1
    assert len(judge.requests) == 1


class Likelihood(BaseDecisionModel):
    """Answers every question with one probability, or raises if it has none."""

    model: str = "likelihood"
    of_yes: float | None
    states: list

    @property
    def _provider(self):
        return "test"

    def _classify(self, state, questions):
        self.states.append(state)
        answers = {name: {"type": "noul", "noul": self.of_yes} for name in questions}
        return ClassifierResponse(model=self.model, answers=answers)


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize(
    ("of_yes", "returns"), [(0.97, True), (0.55, False), (0.02, False), (None, False)]
)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_decision_model_judges_by_its_probability(run, of_yes, returns, is_wrapped):
    judge = Likelihood(of_yes=of_yes, states=[])
    decide = ModelJudge(judge.with_retry(stop_after_attempt=1) if is_wrapped else judge)
    agent, _ = build(says("Dear Ann"), options={"trigger": None, "decide": decide})
    assert went_to_model(run(agent, "Show the letter")) != returns
    [state] = judge.states
    assert "Show the letter" in str(state)
    assert "Dear Ann" in str(state)
