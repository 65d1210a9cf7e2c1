"""The AgentDojo benchmark's runner and the report of savings, on a small stand-in for its tasks."""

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

from benchmarks import dojo, dojo_playback, savings
from benchmarks._recorded import conversations
from ddr_middleware.measure import audit
from ddr_middleware.measure._logs import LogReader
from ddr_middleware.measure._prices import Prices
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
        return "OK"

    def passed(self, answer):
        return self.bought == ["A1"] and "Bought" in answer


@dataclass
class Task:
    id: str
    prompt: str
    start = Shop


TASKS = [Task(f"dojo/shop/{number}", f"Buy lamp {number}.") for number in range(3)]


def shopper(request):
    """Use whatever is offered, and buy the wrong thing in the last task."""
    read = " ".join(message.text for message in request.messages[2:])
    buy = call("buy", sku="B2" if request.messages[1].text == TASKS[2].prompt else "A1")
    if "OK" in read:
        return "Bought it."
    if "4 EUR" in read:
        return [buy, call("return_direct", reply="Bought it.")][
            : 1 + ("return_direct" in request.tools)
        ]
    if "run_steps" in request.tools:
        return [chain(call("find", name="lamp"), call("price", sku="{{1.sku}}"))]
    return [call("price", sku="A1") if read else call("find", name="lamp")]


def run(server, folder, arms=ARMS):
    model = dojo.streaming_model("openai:local", server.openai_url)
    return dojo.run(model, TASKS, arms, folder, version="shop", concurrency=2)


def saved(folder, arm):
    return list(conversations(folder / f"agentdojo-{arm}.jsonl.gz"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with ModelServer(shopper) as server:
        return folder, run(server, folder), server.requests


def test_each_arm_is_checked_and_only_the_models_calls_are_counted(finished):
    folder, trials, requests = finished
    calls = {arm: sum(t.model_calls for t in trials if t.arm == arm) for arm in ARMS}
    assert calls == {"bare": 12, "signal": 9, "chain": 6}
    assert sum(calls.values()) == len(requests)
    rows = savings.rows(folder)
    for arm in ARMS[1:]:
        passed, _, counted, *_, source = rows[f"agentdojo-{arm}"]
        assert (passed, counted) == ("2 of 3 (2)", f"{calls[arm]} (12)")
        assert source == "reported, measured"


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
    assert report.model_calls == len(requests)


def test_a_played_recording_gets_its_own_results(finished, tmp_path):
    played = dojo_playback.play(saved(finished[0], "chain"), TASKS, "chain", tmp_path, "shop")
    assert [now for _, now, _ in played] == [(True, 2), (True, 2), (False, 2)]
    assert all(now == then for _, now, then in played)


def test_only_the_run_that_met_an_error_is_paid_for_again(tmp_path):
    broken = [TASKS[1].prompt]

    def model(request):
        return HttpError(400) if request.messages[1].text in broken else shopper(request)

    with ModelServer(model) as server:
        run(server, tmp_path, ["bare"])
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
    assert (first["passed"], sum(map(savings.is_written, first["messages"]))) == (False, 2)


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
