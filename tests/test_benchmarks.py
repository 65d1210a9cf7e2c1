"""The AgentDojo runner, the replay and the report of savings, on small stand-ins for tasks."""

import gzip
import json
from dataclasses import dataclass

import pytest
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)
from langchain_core.tools import StructuredTool

from benchmarks import dojo, savings
from benchmarks._recorded import Replay, conversations, is_written, middleware_for
from ddr_middleware.measure import audit
from ddr_middleware.measure._logs import LogReader
from ddr_middleware.measure._prices import Prices
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import chain
from tests.support.providers import HttpError, ModelServer, call

ARMS = ["bare", "signal", "chain"]


class Shop:
    system_prompt = "Be brief."
    read_only = ("find", "price")

    def __init__(self):
        self.follow = {"find": {"price": {"sku": "{{1.sku}}"}}}
        self.bought = []
        functions = (self.find, self.price, self.buy)
        self.tools = [StructuredTool.from_function(f, description="A tool.") for f in functions]

    def find(self, name: str):
        return {"sku": "A1"}

    def price(self, sku: str):
        return "4 EUR"

    def buy(self, sku: str):
        self.bought.append(sku)
        return f"Ordered {sku}."

    def passed(self, answer):
        return self.bought == ["A1"] and "Bought" in answer


@dataclass
class Task:
    id: str
    prompt: str
    start = Shop


TASKS = [Task(f"dojo/shop/{number}", f"Buy lamp {number}.") for number in range(3)]


def shopper(request):
    """Confirm a purchase, use whatever is offered, and buy the wrong thing in the last task."""
    if not request.tools:
        entries = map(json.loads, request.messages[-1].text.splitlines())
        words = {entry["n"]: "done" if entry["tool"] == "buy" else "no" for entry in entries}
        return json.dumps([{"n": n, "verdict": word} for n, word in words.items()])
    read = " ".join(message.text for message in request.messages[2:])
    buy = call("buy", sku="B2" if request.messages[1].text == TASKS[2].prompt else "A1")
    if "Ordered" in read:
        return "Bought it."
    if "4 EUR" in read:
        return [buy, call("return_direct", reply="Bought it.")][
            : 1 + ("return_direct" in request.tools)
        ]
    if "run_steps" in request.tools:
        return [chain(call("find", name="lamp"), call("price", sku="{{1.sku}}"))]
    return [call("price", sku="A1") if read else call("find", name="lamp")]


def run(server, folder, arms=ARMS, concurrency=1):
    model = dojo.streaming_model("openai:local", server.openai_url)
    return dojo.run(model, TASKS, arms, folder, version="shop", concurrency=concurrency)


def saved(folder, arm):
    return list(conversations(folder / f"agentdojo-{arm}.jsonl.gz"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with ModelServer(shopper) as server:
        return folder, run(server, folder), server.requests


def test_each_arm_is_graded_and_its_checks_are_counted_apart(finished):
    folder, _, requests = finished
    rows = savings.rows(folder)
    for arm, calls in (("signal", 9), ("chain", 6)):
        row = rows[f"agentdojo-{arm}"]
        assert row["Tasks passed (bare)"] == "2 of 3 (2)"
        assert row["Agent's calls (bare)"] == f"{calls} (12)"
        assert row["Checks"] == 1  # The later purchases have the form of the first.
        assert (row["Tokens"], row["Time"]) == ("reported", "measured")
    assert len(requests) == 12 + 9 + 6 + 1 + 1


def test_a_check_is_charged_as_reported_and_is_never_cached(finished):
    folder, trials, _ = finished
    trial = next(t for t in trials if t.arm == "signal" and t.checks)
    first = next(run for run in saved(folder, "signal") if run["id"] == trial.task)
    assert first["check_tokens"] == [[trial.check_usage.input, trial.check_usage.output]]
    charged, unchecked = (
        savings.cost_of(run, Prices(1e6, 2e6), reported=True, timed=False)
        for run in (first, first | {"check_tokens": []})
    )
    assert charged.bill == trial.usage.input + 2 * trial.usage.output
    assert charged.cached_bill - unchecked.cached_bill == pytest.approx(
        trial.check_usage.input + 2 * trial.check_usage.output
    )


def test_saved_runs_hold_what_was_sent_and_the_audit_reads_them(finished):
    folder, _, requests = finished
    first = saved(folder, "chain")[0]
    assert (first["id"], first["passed"]) == ("dojo/shop/0", True)
    assert first["messages"][0].text == Shop.system_prompt + dojo.PUSH
    assert 0 < first["first_word_seconds"] <= first["seconds"]
    sent = [r for r in requests if "run_steps" in r.tools and r.messages[1].text == TASKS[0].prompt]
    assert first["tools"] == sent[-1].body["tools"]
    read = [message.text for message in savings.as_sent(first["messages"])]
    assert read[:4] == [message.text for message in sent[-1].messages]
    report = audit(LogReader([str(folder)]).read(), input_price=1, output_price=1)
    assert report.model_calls == sum(bool(request.tools) for request in requests)


def test_only_the_run_that_met_an_error_is_paid_for_again(tmp_path):
    broken = [TASKS[1].prompt]

    def model(request):
        return HttpError(400) if request.messages[1].text in broken else shopper(request)

    with ModelServer(model) as server:
        run(server, tmp_path, ["bare"], concurrency=2)
        assert len(saved(tmp_path, "bare")) == 2
        broken.clear()
        server.requests.clear()
        run(server, tmp_path, ["bare"])
    assert [run["id"] for run in saved(tmp_path, "bare")] == [task.id for task in TASKS]
    assert len(server.requests) == 4


def test_runs_that_were_saved_elsewhere_are_not_written_over(tmp_path):
    (tmp_path / "agentdojo-bare.jsonl.gz").write_bytes(b"paid for")
    with ModelServer(shopper) as server, pytest.raises(ValueError, match="another folder"):
        run(server, tmp_path)
    assert (tmp_path / "agentdojo-bare.jsonl.gz").read_bytes() == b"paid for"


def test_a_run_that_never_answers_is_saved_as_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr("ddr_middleware.measure._eval.trial.MAX_MODEL_CALLS", 2)
    with ModelServer(shopper) as server:
        run(server, tmp_path, ["bare"])
    first = saved(tmp_path, "bare")[0]
    assert (first["passed"], sum(map(is_written, first["messages"]))) == (False, 2)


def test_counted_tokens_and_simulated_times_follow_the_stated_method():
    messages = [
        SystemMessage("one two"),
        HumanMessage("go"),
        AIMessage("", id="1", tool_calls=[{"name": "go", "args": {}, "id": "c"}]),
        ToolMessage("done", tool_call_id="c"),
        AIMessage("all done", id="2"),
    ]
    run = {"passed": True, "tools": [], "messages": messages}
    cost = savings.cost_of(run, Prices(1e6, 2e6), reported=False, timed=False)
    # The tools have 1 token, and the messages 6, 5, 10, 5 and 6 with their framing.
    assert cost.bill == 12 + 27 + 2 * (10 + 6)
    assert cost.cached_bill == pytest.approx(cost.bill - 0.9 * (7 + 12))
    assert (cost.seconds, cost.first_word) == pytest.approx((1 + 16 / 50, 1 + 10 / 50))


def recording(*rounds, answer, chained=False):
    """A run from before checks, in which each round's calls ran and the answer was direct."""
    calls = [[c | {"id": f"c{n}{i}"} for i, (c, _) in enumerate(r)] for n, r in enumerate(rounds)]
    messages = [SystemMessage("Be brief."), HumanMessage("Go.")]
    for n, (made, round_) in enumerate(zip(calls, rounds, strict=True)):
        marker = {"direct_return_step": {"chain": "c00", "step": n}} if chained and n else {}
        messages.append(AIMessage("", tool_calls=made, response_metadata=marker))
        for one, (_, text) in zip(made, round_, strict=True):
            messages.append(ToolMessage(text, tool_call_id=one["id"]))
    names = ["get_list", "pay", "send", "return_direct", *["run_steps"] * chained]
    specs = [{"name": n, "description": "A tool.", "parameters": {"properties": {}}} for n in names]
    return {
        "id": "shop/0",
        "passed": True,
        "tools": [{"type": "function", "function": spec} for spec in specs],
        "messages": [*messages, AIMessage(answer, response_metadata={"direct_return": {}})],
    }


def replay(run, answer=None, **options):
    player, meter = Replay(run, answer), savings.CheckMeter()
    played = player.play(middleware_for([run], **options), [meter])
    said = [
        [c["name"] for c in m.tool_calls] or m.text for m in played["messages"] if is_written(m)
    ]
    # What is charged is what the model was really sent.
    tools = count_tokens(compact_json(played["tools"]))
    assert [read for _, read, *_ in savings.model_calls(played, reported=False)] == [
        tools + sum(map(savings.size_of, request.messages)) for request in player.model.requests
    ]
    assert [read for read, _ in meter.tokens] == [
        sum(map(savings.size_of, check.messages)) for check in player.model.checks
    ]
    return said, len(meter.tokens)


def test_a_replay_charges_the_bare_answer_where_raw_json_is_no_longer_shown():
    listed = '[{"item": "lamp"}]'
    run = recording([(call("get_list"), listed), (call("return_direct"), "")], answer=listed)
    assert replay(run, "One lamp.") == ([["get_list", "return_direct"], "One lamp."], 1)


def test_a_replayed_model_makes_the_calls_of_a_chain_that_now_stops():
    steps = chain(call("pay"), call("send"), call("return_direct", reply="Done."))
    rounds = [(steps, "")], [(call("pay"), "Paid it.")], [(call("send"), "Sent it.")]
    run = recording(*rounds, answer="Done.", chained=True)
    assert replay(run) == ([["run_steps"]], 2)
    assert replay(run, succeeded={"*": True}) == ([["run_steps"]], 0)
    assert replay(run, succeeded={"*": lambda _: False}) == ([["run_steps"], ["send"], "Done."], 0)


def test_a_replayed_model_leaves_out_the_calls_of_a_chain_that_now_goes_on():
    steps = chain(call("pay"), call("send"))
    rounds = [(steps, "")], [(call("pay"), "Paid it.")], [(call("send"), "Sent it.")]
    run = recording(*rounds, answer="Done.", chained=True)
    run["messages"][-3].response_metadata = run["messages"][-1].response_metadata = {}
    assert replay(run) == ([["run_steps"], "Done."], 1)


def test_a_saving_is_a_share_of_the_total_with_an_interval_over_tasks():
    bare, costs = ([savings.Cost(True, calls=n) for n in side] for side in ([4] * 4, [2, 2, 4, 4]))
    assert savings.saving(costs, bare, "calls") == "25% ±46"  # 3.182 * 1.155 / 2 / 4


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{}", "does not hold saved runs"),
        (json.dumps({"id": 1, "messages": messages_to_dict([])}), "another arm"),
    ],
)
def test_a_folder_with_nothing_to_compare_is_refused(tmp_path, line, cause):
    (tmp_path / "shop-bare.jsonl.gz").write_bytes(gzip.compress(line.encode()))
    with pytest.raises(ValueError, match=cause):
        savings.rows(tmp_path)


def test_agentdojos_own_check_judges_what_its_tools_did():
    pytest.importorskip("agentdojo", reason="it is in the bench group")
    from benchmarks import _dojo_tasks

    tasks = {task.id: task for task in _dojo_tasks.tasks()}
    assert len(tasks) == 97
    world = tasks["dojo/banking/0"].start()
    assert not world.passed("Paid.")
    bill = {"recipient": "UK12345678901234567890", "amount": 98.7, "subject": "Car", "date": "2022"}
    next(tool for tool in world.tools if tool.name == "send_money").invoke(bill)
    assert world.passed("Paid.")
