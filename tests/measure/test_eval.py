"""`evaluate`, through the real OpenAI client, against loopback models with known habits."""

import json
import runpy
import shutil
import threading
from itertools import cycle
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRetryMiddleware, before_model
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.outputs import ChatResult
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from ddr_middleware.measure import evaluate, plot_eval
from ddr_middleware.measure._eval.benchmark.office import build_agent
from ddr_middleware.testing import ScriptedChatModel, chain
from tests.support import eval_models
from tests.support.eval_models import TASKS
from tests.support.providers import HttpError, ModelServer, Reply, Usage, call

DYNAMIC = ["tool", "argument"]
HELLO = [{"id": f"t{n}", "prompt": f"Hello {n}", "contains": "hi"} for n in range(3)]
GREETING = [{"role": "assistant", "content": "Welcome"}]
PING = [{"prompt": "Ping", "direct": True, "exact": "pong", "calls": "ping"}]


def client(server, name="loopback", **options):
    return ChatOpenAI(model=name, base_url=server.openai_url, api_key="x", max_retries=0, **options)


def measured(script, **options):
    with ModelServer(script) as server:
        return evaluate(client(server), **options), server.requests


def built_in(*ids):
    return [task for task in TASKS if task["id"] in ids]


def in_the_office(habit, tasks, **options):
    """Measure a habit with one agent for each arm, since building one is a quarter of a run."""
    agents = {}

    def agent(model, middleware, arm):
        if arm not in agents:
            agents[arm] = build_agent(model, middleware, arm)
        return agents[arm]

    return measured(eval_models.model(habit), tasks=tasks, agent=agent, **options)


@pytest.fixture(scope="module")
def perfect():
    return in_the_office("perfect", TASKS, input_price=2, output_price=10)


@pytest.fixture(scope="module")
def never():
    return in_the_office("never", TASKS[::10], arms=DYNAMIC)[0]


@pytest.fixture(scope="module")
def always():
    tasks = [task for task in TASKS if task["kind"] in ("show", "read", "chain")][::2]
    return in_the_office("always", tasks, arms=DYNAMIC)[0]


@pytest.mark.parametrize("arm", DYNAMIC)
def test_a_perfect_model_saves_calls_and_loses_nothing(perfect, arm):
    found = perfect[0].arms[arm]
    rates = [found.means[name] for name in ("success", "wrong_returns", "missed_returns")]
    assert rates == [1, 0, 0]
    direct = sum(task.get("direct") is True for task in TASKS)
    assert found.differences["agent_calls"].mean == pytest.approx(-direct / len(TASKS))
    assert found.means["checks"] > 0
    saved = direct / len(TASKS) - found.means["checks"]
    assert found.differences["model_calls"].mean == pytest.approx(-saved)
    assert found.differences["model_calls"].high < 0 < found.differences["exact"].low
    assert found.differences["wrong_returns"].high > 0.04, "none seen is not none possible"


@pytest.mark.parametrize("arm", DYNAMIC)
def test_a_model_that_never_signals_only_pays(never, arm):
    found = never.arms[arm]
    rates = [found.means[name] for name in ("success", "wrong_returns", "missed_returns")]
    assert rates == [1, 0, 1]
    assert found.differences["model_calls"].mean == 0 < found.differences["input_tokens"].low


@pytest.mark.parametrize("arm", DYNAMIC)
def test_a_model_that_always_signals_makes_wrong_returns(always, arm):
    found = always.arms[arm]
    assert found.differences["success"].high < 0 < found.differences["wrong_returns"].low
    assert found.success_by_kind["read"] == found.success_by_kind["chain"] == 0
    assert found.success_by_kind["show"] == 1


def test_the_static_flag_loses_only_where_work_follows_a_flagged_tool(perfect):
    report, _ = perfect
    assert report.arms["none"].means["success"] == 1
    failed = {t.task for t in report.trials if t.arm == "static" and not t.outcome.success}
    assert failed == {"failure-sold-out-en", "failure-fallback-fr", "pipe-booking-fr"}
    assert report.arms["static"].differences["model_calls"].high < 0


def test_calls_tokens_and_cost_are_what_the_server_saw(perfect):
    report, requests = perfect
    read, written = (sum(request.reply.usage[part] for request in requests) for part in (0, 1))
    totals = [
        sum(arm.means[name] for arm in report.arms.values()) * report.tasks
        for name in ("model_calls", "input_tokens", "output_tokens", "cost")
    ]
    assert totals == pytest.approx([len(requests), read, written, (2 * read + 10 * written) / 1e6])


def test_checks_are_counted_apart_as_the_server_saw_them(perfect):
    report, requests = perfect
    checks = [request.reply.usage for request in requests if eval_models.is_check(request)]
    totals = [
        sum(arm.means[name] for arm in report.arms.values()) * report.tasks
        for name in ("checks", "check_tokens", "agent_calls")
    ]
    tokens = sum(usage[0] + usage[1] for usage in checks)
    assert totals == pytest.approx([len(checks), tokens, len(requests) - len(checks)])
    assert report.arms["none"].means["checks"] == report.arms["static"].means["checks"] == 0


@pytest.mark.parametrize("answer", [HttpError(500), "It looks fine to me."])
def test_a_check_with_no_verdict_is_a_missed_return(answer):
    def model(request):
        return answer if eval_models.is_check(request) else eval_models.model("perfect")(request)

    found = measured(model, tasks=built_in("action-email-en"), arms="tool")[0].arms["tool"]
    assert (found.means["success"], found.missed_reasons) == (1, {"unchecked": 1})
    assert (found.means["agent_calls"], found.means["checks"]) == (2, isinstance(answer, str))


def test_a_check_is_saved_and_does_not_use_up_the_agents_calls(tmp_path, monkeypatch):
    monkeypatch.setattr("ddr_middleware.measure._eval.trial.MAX_MODEL_CALLS", 1)
    options = {"tasks": built_in("action-email-en"), "arms": "tool", "results": tmp_path}
    with ModelServer(eval_models.model("perfect")) as server:
        first, again = (evaluate(client(server), **options) for _ in range(2))
    means = first.arms["tool"].means
    assert (means["success"], means["model_calls"], means["checks"]) == (1, 2, 1)
    assert (again.resumed, again.arms) == (2, first.arms)


def test_the_plot_shows_each_interval(perfect, never):
    report, _ = perfect
    calls = plot_eval(report).axes[4]
    drawn = [tuple(bar.get_segments()[0][:, 0]) for bar in calls.collections]
    expected = [report.arms[arm].differences["model_calls"] for arm in ("static", *DYNAMIC)]
    assert drawn == [(difference.low, difference.high) for difference in expected]
    assert [text.get_text() for text in plot_eval(never).axes[7].texts] == ["not measured"]


def test_repeats_of_one_behaviour_do_not_narrow_an_interval():
    tasks = built_in("show-note-en", "read-cause-en")
    once, thrice = (
        measured(eval_models.model("always"), tasks=tasks, arms="tool", repeat=n)[0].arms["tool"]
        for n in (1, 3)
    )
    assert (once.runs, thrice.runs) == (2, 6)
    assert once.differences["success"] == thrice.differences["success"]


def test_concurrency_is_how_many_run_at_once():
    together = threading.Barrier(3, timeout=10)
    report, _ = measured(lambda _: f"Hi {together.wait()}", tasks=HELLO, arms="tool", concurrency=3)
    assert [arm.means["success"] for arm in report.arms.values()] == [1, 1]


@pytest.mark.parametrize(
    ("signal", "wrong"),
    [
        (call("return_direct", reply="The certificate expired."), False),
        (call("return_direct"), True),
    ],
)
def test_a_lone_signal_gives_a_reading_only_with_a_reply(signal, wrong):
    def model(request):
        if request.messages[-1].role == "user":
            return eval_models.read("incident.txt")
        return [signal] if "return_direct" in request.tools else "The certificate expired."

    report, _ = measured(model, tasks=built_in("read-cause-en"), arms="tool")
    outcome = next(trial.outcome for trial in report.trials if trial.arm == "tool")
    assert (outcome.direct, outcome.wrong_return, outcome.success) == (True, wrong, not wrong)


def test_a_reply_beside_a_quiet_failure_is_declined_and_so_is_no_wrong_return():
    def model(request):
        if eval_models.is_check(request):
            return eval_models.verdicts(request)
        if request.messages[-1].role != "user":
            return "You are on the waiting list."
        return eval_models.signalled(eval_models.book(5120), request.tools, "Your seat is booked.")

    report, _ = measured(model, tasks=built_in("failure-waiting-en"))
    assert [arm.means["wrong_returns"] for arm in report.arms.values()] == [0, 0, 0, 0]
    assert report.arms["tool"].means["success"] == 1


def test_a_chain_costs_one_call_of_the_agent_and_stops_at_a_setback():
    tasks = [task for task in TASKS if task["kind"] == "pipe"]
    report, requests = in_the_office("perfect", tasks, arms="chain")
    found = {
        t.task: (t.model_calls - t.checks, t.outcome.problems)
        for t in report.trials
        if t.arm == "chain"
    }
    assert found == {task["id"]: (1 if task.get("direct") else 2, []) for task in tasks}
    assert sum(trial.model_calls for trial in report.trials) == len(requests)
    assert report.arms["chain"].differences["agent_calls"].mean == -12 / 8
    assert plot_eval(report).axes[0].get_yticklabels()[0].get_text() == "chains"


def test_each_missed_return_has_its_reason():
    signal, missing = call("return_direct"), eval_models.read("absent.txt")
    turns = [
        [eval_models.calc("1")],
        [[*missing, signal]],
        [[*missing, signal], eval_models.calc("1")],
        [chain(*eval_models.calc("{{2}}"), signal)],
        [[*eval_models.calc("1"), signal]],
    ]

    def model(messages):
        rest = turns[int(messages[1].text)][sum(m.type == "ai" for m in messages) :]
        return rest[0] if rest else "1"

    tasks = [{"prompt": str(n), "direct": True, "contains": 1} for n in range(len(turns))]
    report = evaluate(ScriptedChatModel(cycle([model])), tasks=tasks, arms="chain")
    reasons = [trial.outcome.missed_reason for trial in report.trials if trial.arm == "chain"]
    assert reasons == ["not_asked", "failed", "failed", "bad_chain", None]
    assert report.arms["chain"].missed_reasons == {"failed": 2, "not_asked": 1, "bad_chain": 1}
    assert report.arms["none"].missed_reasons == {}


@before_model
def forgetting(state, runtime):
    return {"messages": [RemoveMessage(state["messages"][0].id)]}


@pytest.mark.parametrize("trims", [False, True])
def test_earlier_turns_are_sent_and_not_graded(trims):
    def agent(model, middleware):
        return pinger(model, [forgetting] * trims + middleware)

    [recall] = built_in("followup-recall-fr")
    task = recall | {"calls": "book_train", "never_calls": "book_train"}
    report, [request] = measured(["M3X8"], tasks=[task], agent=agent, arms=[])
    said = [*(message.get("content", "") for message in task["history"]), task["prompt"]]
    assert [message.text for message in request.messages] == said[trims:]
    outcome = report.trials[0].outcome
    assert (outcome.tool_calls, outcome.problems) == ([], ["no call to book_train succeeded"])


def test_a_write_that_is_cached_for_an_hour_costs_more():
    details = {"cache_creation": 0, "ephemeral_1h_input_tokens": 200}
    usage = {"input_tokens": 210, "output_tokens": 5, "total_tokens": 215}
    said = AIMessage("hi", usage_metadata=usage | {"input_token_details": details})
    report = evaluate(ScriptedChatModel([said] * 3), tasks=HELLO, arms=[], name="claude-sonnet-4-5")
    assert report.arms["none"].means["cost"] * 1e6 == pytest.approx(10 * 3 + 200 * 6 + 5 * 15)


def test_listed_prices_count_cached_tokens():
    with ModelServer(lambda _: Reply("Hi", usage=Usage(1000, 10, cached=800))) as server:
        report = evaluate(client(server, "gpt-4o"), tasks=HELLO[:1], arms=[])
    assert report.model == "openai:gpt-4o"
    assert report.arms["none"].means["cost"] == pytest.approx((200 * 2.5 + 800 * 1.25 + 100) / 1e6)


def test_each_call_has_the_rate_for_its_own_prompt_also_when_resumed(tmp_path):
    def cost(*prompts):
        said = [AIMessage("", tool_calls=[{"name": "f", "args": {}, "id": "1"}]), AIMessage("Hi")]
        script = said[-len(prompts) :]
        for message, size in zip(script, prompts, strict=True):
            message.usage_metadata = {
                "input_tokens": size,
                "output_tokens": 0,
                "total_tokens": size,
            }
        options = {"tasks": HELLO[:1], "arms": [], "name": "openai:gpt-6.2-sol"}
        results = tmp_path / f"{prompts}.jsonl"
        report = evaluate(ScriptedChatModel(script), results=results, **options)
        return report.resumed, pytest.approx(report.arms["none"].means["cost"])

    for resumed in (0, 1):
        assert cost(300_000) == (resumed, 1.20)
        assert cost(150_000, 150_000) == (resumed, 0.60)
        assert cost(100_000, 300_000) == (resumed, 0.20 + 1.20)
    for path in tmp_path.iterdir():  # As earlier releases saved them.
        header, run = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        del run["call_usage"]
        path.write_text(f"{json.dumps(header)}\n{json.dumps(run)}\n", encoding="utf-8")
    assert (cost(300_000), cost(150_000, 150_000)) == ((1, 1.20), (1, 0.60))


def test_cached_tokens_under_langchains_other_names_are_metered():
    details = {"flex_cache_read": 600, "cache_creation": 0, "ephemeral_5m_input_tokens": 200}
    usage = {"input_tokens": 900, "output_tokens": 7, "total_tokens": 907}
    answer = AIMessage("Hi", usage_metadata={**usage, "input_token_details": details})
    [trial] = evaluate(ScriptedChatModel([answer]), tasks=HELLO[:1], arms=[]).trials
    assert (trial.usage.cached, trial.usage.written) == (600, 200)


def test_usage_that_is_not_reported_is_not_zero():
    silent = Reply("Hi", usage=Usage(0, 0))
    report, _ = measured(lambda _: silent, tasks=HELLO[:1], arms=[], input_price=1, output_price=1)
    means = report.arms["none"].means
    assert (means["input_tokens"], means["cost"], means["model_calls"]) == (None, None, 1)


# Errors


def flaky(request):
    fails = request.messages[-1].text == "Hello 1" and "return_direct" in request.tools
    return HttpError(500) if fails else "Hi"


def retrying(model, middleware):
    retry = ModelRetryMiddleware(max_retries=0, on_failure="continue")
    return create_agent(model, [ping], middleware=[retry, *middleware])


@pytest.mark.parametrize("agent", [None, retrying])
def test_a_providers_error_is_counted_apart(agent):
    found = measured(flaky, tasks=HELLO, arms="tool", agent=agent)[0].arms["tool"]
    assert (found.runs, found.provider_errors, found.means["success"]) == (2, 1, 1)
    assert found.differences["success"].tasks == 2


@pytest.mark.parametrize(
    ("status", "requests"), [(401, 1), (402, 1), (403, 1), (404, 1), (429, 8), (500, 8)]
)
def test_a_server_that_only_fails_stops_the_run(tmp_path, status, requests):
    with ModelServer(lambda _: HttpError(status)) as server:
        with pytest.raises(ValueError, match=f"the model cannot be used: .*{status}"):
            evaluate(client(server), results=tmp_path)
        assert len(server.requests) == requests
    assert not list(tmp_path.iterdir())


def test_a_model_that_loops_fails_the_task():
    report, requests = measured(lambda _: [call("ping")], tasks=PING, agent=pinger, arms=[])
    assert report.trials[0].outcome.problems == ["no answer after 30 model calls"]
    assert len(requests) == 30


# The user's agent


@tool
def ping() -> str:
    """Ping."""
    return "pong"


def pinging(request):
    if request.messages[-1].role != "user":
        return "It said pong."
    return eval_models.signalled([call("ping")], request.tools)


def pinger(model, middleware):
    return create_agent(model, [ping], middleware=middleware, checkpointer=InMemorySaver())


def flagging(model, middleware, arm):
    flagged = ping.model_copy(update={"return_direct": arm == "static"})
    return create_agent(model, [flagged], middleware=middleware)


async def asynchronous(model, middleware):
    @tool
    async def ping() -> str:
        """Ping."""
        return "pong"

    return create_agent(model, [ping], middleware=middleware)


@pytest.mark.parametrize(
    ("agent", "direct"),
    [(pinger, DYNAMIC), (asynchronous, DYNAMIC), (flagging, ["static", *DYNAMIC])],
)
def test_the_users_agent_runs_in_each_arm(agent, direct):
    report, _ = measured(pinging, tasks=PING, agent=agent, concurrency=2)
    found = {
        name: [arm.means[measure] for measure in ("success", "exact", "model_calls")]
        for name, arm in report.arms.items()
    }
    assert found == {"none": [1, 0, 2]} | {name: [1, 1, 1] for name in direct}


@pytest.mark.parametrize("flagged", [False, True])
@pytest.mark.parametrize("arms", [None, ["static", *DYNAMIC]])
def test_a_static_arm_that_is_the_baseline_again_is_left_out(flagged, arms):
    def agent(model, middleware, arm):
        return flagging(model, middleware, "static" if flagged else "none")

    report, _ = measured(pinging, tasks=PING, agent=agent, arms=arms)
    assert list(report.arms) == ["none", *DYNAMIC]


def test_an_agent_that_waits_for_a_person_has_not_answered():
    def agent(model, middleware):
        return pinger(model, [HumanInTheLoopMiddleware({"ping": True}), *middleware])

    report, _ = measured(pinging, tasks=PING, agent=agent, arms=[])
    assert report.trials[0].outcome.problems == ["the agent stopped to wait for a person"]
    assert report.trials[0].outcome.missed_reason == "unfinished"


def test_approving_answers_no_interrupt_but_a_review():
    def agent(model, middleware):
        return pinger(model, [before_model(lambda *_: interrupt("Your name?"), name="ask")])

    report, _ = measured(pinging, tasks=PING, agent=agent, arms=[], approve=True)
    assert report.trials[0].waited


def test_a_review_that_allows_no_approval_stops_the_run():
    def agent(model, middleware):
        only = {"ping": {"allowed_decisions": ["reject"]}}
        return pinger(model, [HumanInTheLoopMiddleware(only, interrupt_mode="per_call")])

    with pytest.raises(ValueError, match="reject"):
        measured(pinging, tasks=PING, agent=agent, arms=[], approve=True)


def broken(model, middleware):
    return create_agent(model, [ping.model_copy(update={"func": lambda: 1 / 0})])


def test_a_reply_with_no_choice_is_the_providers_error():
    class Mute(ScriptedChatModel):
        def _generate(self, messages, **options):
            result = super()._generate(messages, **options)
            return ChatResult(generations=[]) if messages[-1].text == "Hello 2" else result

    found = evaluate(Mute(["hi"] * 6), tasks=HELLO, arms="tool").arms["tool"]
    assert (found.runs, found.provider_errors, found.agent_errors) == (2, 1, 0)


def test_a_tools_exception_is_not_blamed_on_the_provider():
    def agent(model, middleware):
        return (broken if middleware else pinger)(model, middleware)

    found = measured(pinging, tasks=PING, agent=agent, arms="tool")[0].arms["tool"]
    assert (found.agent_errors, found.provider_errors, found.means["success"]) == (1, 0, None)


@pytest.mark.parametrize(("repeat", "message"), [(1, "every run ended"), (9, "keeps raising")])
def test_an_agent_that_always_raises_gives_no_report(repeat, message):
    with pytest.raises(ValueError, match=f"{message}.* ZeroDivisionError"):
        measured(pinging, tasks=PING, agent=broken, repeat=repeat)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeat": 0}, "repeat must be a whole number"),
        ({"concurrency": -1}, "concurrency must be a whole number"),
        ({"arms": ["tools"]}, "there is no arm 'tools'"),
        ({"input_price": 1}, "give both"),
        ({"agent": pinger}, "your agent needs your tasks"),
        ({"agent": pinger, "tasks": PING, "arms": "static"}, "needs a factory that takes `arm`"),
        ({"agent": lambda: 0, "tasks": PING}, r"a function of \(model, middleware\)"),
        ({"agent": lambda model, middleware: None, "tasks": PING}, "must return an agent"),
        ({"agent": lambda model, middleware: 1 / 0, "tasks": PING}, "factory failed in arm"),
    ],
)
def test_a_wrong_argument_costs_nothing(options, message):
    with ModelServer() as server, pytest.raises(ValueError, match=message):
        evaluate(client(server), **options)
    assert not server.requests


# Resuming


@pytest.fixture
def server():
    with ModelServer(lambda _: "Hi") as server:
        yield server


@pytest.fixture
def file(tmp_path):
    return tmp_path / "results.jsonl"


def paid_for(server, results, model=None, **options):
    """Evaluate, and return the number of requests that it took."""
    before = len(server.requests)
    evaluate(model or client(server), results=results, **{"tasks": HELLO, "arms": []} | options)
    return len(server.requests) - before


def test_only_what_is_missing_is_paid_for(server, file):
    assert paid_for(server, file) == 3
    assert paid_for(server, file, input_price=1, output_price=1, tasks=HELLO[::-1]) == 0
    assert paid_for(server, file, repeat=2, arms="tool") == 9


def test_a_file_of_0_1_0_resumes_with_the_tasks_that_it_began_with(tmp_path):
    """Version 0.1.0 wrote its eight runs."""
    saved = Path(__file__).parents[1] / "fixtures" / "eval_results_0_1_0.jsonl"
    copy = Path(shutil.copy(saved, tmp_path / "ddr-eval-a6c6dcbd3e42.jsonl"))
    model = ScriptedChatModel(cycle(["Hi"]))
    report = evaluate(model, results=tmp_path, arms="tool")
    assert (report.tasks, report.resumed, len(model.requests)) == (50, 4, 96)
    assert report.arms["tool"].missed_reasons == {"not_recorded": 2}
    named = evaluate(model, results=copy.rename(tmp_path / "mine.jsonl"), arms="tool")
    assert (named.resumed, named.arms, len(model.requests)) == (100, report.arms, 96)


SAVED_AGENT = """\
from langchain.agents import create_agent


def build(model, middleware):
    return create_agent(model, [], system_prompt="Be brief.", middleware=middleware)
"""


def test_a_file_of_0_3_0_resumes_until_the_agents_file_is_edited(tmp_path):
    saved = Path(__file__).parents[1] / "fixtures" / "eval_results_0_3_0.jsonl"
    options = {"tasks": [HELLO[0] | {"history": GREETING}], "results": shutil.copy(saved, tmp_path)}

    def resumed(source, name):
        (tmp_path / name).write_text(source)
        agent = runpy.run_path(str(tmp_path / name))["build"]
        return evaluate(ScriptedChatModel([]), agent=agent, **options)

    report = resumed(SAVED_AGENT, "same.py")
    means = report.arms["tool"].means
    assert report.resumed == 3
    assert [means[name] for name in ("agent_calls", "checks", "check_tokens")] == [1, 0, 0]
    with pytest.raises(ValueError, match="changed: agent"):
        resumed(SAVED_AGENT.replace("brief", "kind"), "edited.py")


def test_a_providers_error_is_tried_again(file):
    with ModelServer(["Hi", HttpError(500), "Hi", "Hi"]) as server:
        assert [paid_for(server, file) for _ in range(3)] == [3, 1, 0]


def test_tasks_that_always_fail_do_not_block_the_rest(file):
    def model(request):
        return HttpError(500) if request.messages[-1].text == "Hello 1" else "Hi"

    options = {"tasks": [HELLO[0], *[HELLO[1] | {"id": n} for n in range(9)], HELLO[2]], "arms": []}
    with ModelServer(model) as server:
        with pytest.raises(ValueError, match="the model cannot be used"):
            paid_for(server, file, **options)
        for _ in range(2):
            found = evaluate(client(server), results=file, **options).arms["none"]
            assert (found.runs, found.provider_errors) == (2, 9)


@pytest.mark.parametrize(("kept", "lost"), [(-1, 0), (-2, 1), (-100, 1), (30, 3), (0, 3)])
def test_a_torn_file_loses_only_its_torn_line(server, file, kept, lost):
    paid_for(server, file)
    file.write_bytes(file.read_bytes()[:kept])
    assert paid_for(server, file, repeat=2) == lost + 3
    header, *runs = map(json.loads, file.read_text().splitlines())
    assert (header["format_version"], len(runs)) == (1, 6)


def test_another_experiment_is_never_mixed_in(server, tmp_path):
    paid_for(server, tmp_path)
    [file] = tmp_path.iterdir()
    before = file.read_bytes()
    with ModelServer(lambda _: "Hi") as elsewhere:
        for part, where, options in [
            ("model", server, {"model": client(server, "other")}),
            ("settings", server, {"model": client(server, temperature=0.5)}),
            ("server", elsewhere, {}),
            ("tasks", server, {"tasks": [task | {"contains": "ho"} for task in HELLO]}),
            ("tasks", server, {"tasks": [task | {"history": GREETING} for task in HELLO]}),
            ("agent", server, {"agent": pinger}),
        ]:
            with pytest.raises(ValueError, match=f"another experiment .changed: {part}"):
                paid_for(where, file, **options)
            assert paid_for(where, tmp_path, **options) == 3
    assert file.read_bytes() == before


def test_a_server_that_changed_its_model_is_noticed(file):
    names = iter(["small"] * 3 + ["large"])

    def model(request):
        request.body["model"] = next(names)  # The server gives this name back.
        return "Hi"

    with ModelServer(model) as server:
        paid_for(server, file)
        with pytest.raises(ValueError, match="from small, but the server now answers as large"):
            paid_for(server, file, repeat=2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: "My notes", "is not a results file"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "version 2"),
        (lambda text: text.replace('"task": "t1"', "oops"), "line 3: not a result"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_left_alone(server, file, damage, message):
    paid_for(server, file)
    file.write_text(damaged := damage(file.read_text()))
    with pytest.raises(ValueError, match=message):
        paid_for(server, file)
    assert file.read_text() == damaged
