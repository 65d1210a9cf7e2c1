"""The checks that the audit assumes, and those in a log, against a real agent's."""

import json
from copy import deepcopy

import pytest
from langchain.agents import create_agent
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langchain_core.tools import tool

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.cli import main
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit.report import ToolChecks
from ddr_middleware.measure._audit.sizes import message_tokens
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.measure._logs import POLICY, jsonl

TOKEN_PRICES = {"input_price": 1e6, "output_price": 4e6}
DONE = "The room is booked."
SIGNAL = call("return_direct", reply=DONE)
PASSES = {"*": {"verdict": "done", "incidental": ["id"]}}


def as_record(room):
    return json.dumps({"id": f"B{room * 37}", "room": room, "state": "booked"})


class Desk:
    """A real agent that books one room in each conversation, with the usage of what it sent."""

    def __init__(self, script, middleware=None, output=as_record, verdicts=PASSES, rooms=5):
        book = tool("book", description="Book a room.")(lambda room: output(room))
        self.threads, self.requests, self.checks, self.bill = [], [], [], 0
        for room in range(11, 11 + rooms):
            model = ScriptedChatModel(script(call("book", room=room)), verdicts=verdicts)
            agent = create_agent(model, [book], middleware=[middleware] if middleware else [])
            opening = [("system", POLICY * 5), ("user", f"Book room {room}.")]
            messages = agent.invoke({"messages": opening})["messages"]
            written = [m for m in messages if getattr(m, "usage_metadata", None)]
            for request, said in zip(model.requests, written, strict=True):
                read = sum(count_tokens(compact_json(schema)) for schema in request.tools)
                usage = read + message_tokens(*request.messages), message_tokens(said)
                said.usage_metadata = {"input_tokens": usage[0], "output_tokens": usage[1]}
                self.bill += usage[0] + 4 * usage[1]
                self.requests.append(as_logged(request.messages, said))
            marks = (m.response_metadata.get("direct_return_check") for m in messages)
            for check, mark in zip(model.checks, filter(None, marks), strict=True):
                mark["usage"] = {
                    "input_tokens": message_tokens(*check.messages),
                    "output_tokens": 20,
                }
                self.bill += mark["usage"]["input_tokens"] + 4 * 20
                self.checks.append(check.messages)
            self.threads.append({"messages": [*map(dumpd, messages)], "tools": request.tools})

    def audited(self, **options):
        return audit(self.threads, **TOKEN_PRICES, **options)


def as_logged(sent, said):
    choice = {"message": convert_to_openai_messages(said)}
    return {"messages": convert_to_openai_messages(sent), "response": {"choices": [choice]}}


def bare(**setting):
    return Desk(lambda booking: [booking, DONE], **setting)


def live(middleware=None, **setting):
    middleware = middleware or DirectReturnMiddleware()
    return Desk(lambda booking: [[booking, SIGNAL], DONE], middleware, **setting)


@pytest.mark.parametrize(
    ("output", "checks"),
    [
        (lambda room: "OK", 0),
        (as_record, 2),
        (lambda room: json.dumps({"room": room, "state": "booked", "price": room * 9}), 5),
    ],
    ids=["plain", "remembered", "always new"],
)
def test_the_estimate_is_charged_for_the_checks_that_a_real_agent_makes(output, checks):
    before, after = bare(output=output), live(output=output)
    report = before.audited()
    assert sum(row.checks for row in report.assumed_checks) == len(after.checks) == checks
    assert report.net_saving.estimate == pytest.approx(1 - after.bill / before.bill, abs=0.01)
    assert (report.checks, any('assumes "done"' in a for a in report.assumptions)) == ([], True)


def test_the_ceiling_leaves_out_the_skips_whose_checks_cost_more_than_they_save():
    plain = bare(output=lambda room: "OK").threads
    dear = bare(output=lambda room: json.dumps({"state": "booked", "price": room}), rooms=2).threads
    for thread in dear:
        thread["messages"][-1]["kwargs"]["usage_metadata"] = {"input_tokens": 9, "output_tokens": 5}
    saving = audit([*plain, *dear], **TOKEN_PRICES).net_saving
    assert saving.ceiling > saving.estimate > 0


def test_an_id_in_a_sentence_is_assumed_to_be_incidental():
    report = bare(output=lambda room: f"Booked room {room} as BK-{room * 37}.").audited()
    assert [(row.tool, row.checks) for row in report.assumed_checks] == [("book", 2)]


def test_a_stated_success_needs_no_check_and_with_no_checker_nothing_else_passes():
    stated = DirectReturnMiddleware(succeeded={"book": {"state": "booked"}})
    report = bare().audited(middleware=stated)
    assert (report.assumed_checks, report.verdict.pays) == ([], True)
    report = bare().audited(middleware=DirectReturnMiddleware(checker=False))
    assert (report.assumed_checks, report.verdict.pays) == ([], False)


def test_a_checker_with_a_listed_price_is_charged_at_that_price():
    class Small(ScriptedChatModel):
        model_name: str = "gpt-6-luna"

    def cost(**options):
        log = json.loads(json.dumps(bare().threads).replace('"scripted"', '"gpt-6.2-sol"'))
        return audit(log, middleware=DirectReturnMiddleware(**options)).assumed_checks[0].cost

    assert cost(checker=Small([])) == pytest.approx(cost() / 20)


def test_a_log_is_charged_for_its_own_checks_by_tool(tmp_path, capsys):
    desk = live(verdicts=lambda made, text: "no" if made["args"]["room"] > 13 else "done")
    report, cost = desk.audited(), sum(message_tokens(*sent) + 4 * 20 for sent in desk.checks)
    assert report.checks == [ToolChecks("book", 5, pytest.approx(cost), refused=2)]
    assert (report.model_calls, report.bill) == (7, pytest.approx(desk.bill))
    assert sum(report.spend["checks"].values()) == pytest.approx(cost / desk.bill)
    assert report.verdict.net_saving == pytest.approx(1 - desk.bill / bare().bill, abs=0.005)
    (tmp_path / "log.jsonl").write_text(jsonl(desk.threads), encoding="utf-8")
    main(["audit", str(tmp_path / "log.jsonl"), "--input-price=1000", "--output-price=4000"])
    assert f"book 5 {cost / 1000:.4f} 2" in " ".join(capsys.readouterr().out.split())


def test_the_check_before_a_chains_step_is_charged_too():
    def script(booking):
        return [chain(booking, call("book", room=99)), DONE]

    desk = Desk(script, DirectReturnMiddleware(chain=True))
    assert desk.audited().checks[0].checks == len(desk.checks) > 0
    assert desk.audited().bill == pytest.approx(desk.bill)


def test_a_check_in_a_proxys_log_is_no_conversation_and_is_charged_once():
    desk = live()
    answers = [["no", "done", "no"], ["no"]]  # The first request also holds the two tests.
    runs = [
        as_logged(sent, AIMessage(json.dumps([{"verdict": word} for word in words])))
        for sent, words in zip(desk.checks, answers, strict=True)
    ]
    report = audit([*desk.requests, *runs], **TOKEN_PRICES)
    assert (report.conversations, report.model_calls) == (5, 5)
    assert [(row.tool, row.checks, row.refused) for row in report.checks] == [("book", 2, 1)]
    assert audit([*desk.threads, *runs], **TOKEN_PRICES).bill == pytest.approx(desk.bill)


@pytest.mark.parametrize("marker", [7, "x", [], {"usage": 3, "verdicts": [1, {}], "model": []}])
@pytest.mark.parametrize(
    "key", ["", "_check", "_step", "_follow", "_declined", "_shadow", "_repeats", "_shadow_follow"]
)
def test_a_damaged_marker_never_crashes_the_audit(key, marker):
    def script(booking):
        return [chain(booking, call("book", room=99), SIGNAL), DONE]

    logged = Desk(script, DirectReturnMiddleware(chain=True), rooms=1).threads[0]
    for at in (2, 4, 6, -1):
        thread = deepcopy(logged)
        thread["messages"][at]["kwargs"].setdefault("response_metadata", {})
        thread["messages"][at]["kwargs"]["response_metadata"][f"direct_return{key}"] = marker
        assert audit([thread, logged], **TOKEN_PRICES).bill > 0
