"""Logs of real agents that run the middleware, live or in shadow mode."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.load import dumps
from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.cli import main
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit.observed import UNEXPLAINED
from ddr_middleware.measure._audit.report import Decline, Requests, ShadowAnswer
from ddr_middleware.measure._audit.sizes import message_tokens
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import ScriptedChatModel, call
from tests.measure._logs import POLICY, PRICES, jsonl

DONE = "Order 41 is cancelled."
CANCEL = call("cancel_order", order=41)
SIGNAL = call("return_direct", reply=DONE)
LOUD = {"cancel_order": lambda call, result: f"{result.text}!"}


@tool
def cancel_order(order: int) -> str:
    """Cancel an order."""
    return "OK" if order == 41 else "Error: no such order"


def thread(script, **options):
    middleware = [] if options.pop("off", False) else [DirectReturnMiddleware(**options)]
    model = ScriptedChatModel(script)
    agent = create_agent(model, [cancel_order], system_prompt=POLICY * 5, middleware=middleware)
    state = agent.invoke({"messages": [("user", "Cancel my order.")]})
    return json.loads(dumps(state["messages"]))


def test_returns_and_the_reasons_for_declining():
    report = audit(
        [
            thread([[CANCEL, SIGNAL]]),
            thread([[call("cancel_order", order=7), SIGNAL], "There is no such order."]),
            thread([[CANCEL, call("return_direct", reply="{{1.id}}")], DONE]),
            thread([[CANCEL, SIGNAL], DONE], decide=lambda round_: False),
            thread([CANCEL, DONE]),
        ],
        **PRICES,
    )
    declined = {
        "a call failed": 1,
        "a placeholder in the reply does not resolve": 1,
        "decide vetoed it": 1,
    }
    assert report.requests == Requests(4, 0, 1, 0, 0, declined)
    assert (report.model_calls, report.final_calls, report.rounds) == (9, 4, 5)
    assert report.parallel_rounds == 0
    # A better reply would have been said, so only two of the rounds were past saving.
    assert report.unsafe == {"a call failed": 1, "decide vetoed it": 1}
    assert "judged again" not in " ".join(report.assumptions)


def without(key, messages):
    """The thread as version 0.1.0 stored it, which had no such marker."""
    for message in messages:
        message["kwargs"].get("response_metadata", {}).pop(key, None)
    return messages


def test_a_decline_with_no_marker_is_judged_again_and_the_report_says_so():
    failed = [[call("cancel_order", order=7), SIGNAL], "There is no such order."]
    vetoed = thread([[CANCEL, SIGNAL], DONE], decide=lambda round_: False)
    old = [without("direct_return_declined", t) for t in (thread(failed), vetoed)]
    report = audit([*old, thread(failed)], **PRICES)
    assert report.requests.declined == {"a call failed": 2, UNEXPLAINED: 1}
    assert "no reason for 2 of 3 declined" in " ".join(report.assumptions)


def test_each_shadowed_answer_stands_beside_the_models_own():
    own = "I have cancelled it."
    stored = thread([[CANCEL, call("return_direct")], own], shadow=True)
    stored[-1]["kwargs"]["response_metadata"]["direct_return_shadow_answer"] = "As 0.3.0 kept it."
    threads = [
        thread([[CANCEL, SIGNAL], own], shadow=True),
        thread([CANCEL, own], shadow=True),
        thread([[CANCEL, call("return_direct")], CANCEL, own], shadow=True),
        thread([[CANCEL, call("return_direct")], own], shadow=True, formatters=LOUD),
        stored,
    ]
    asked, given = "Cancel my order.", DirectReturnMiddleware(formatters=LOUD)
    pairs = audit(threads, middleware=given, **PRICES).shadow_answers
    assert sorted(pairs, key=lambda pair: pair.conversation) == [
        ShadowAnswer(1, asked, DONE, own, [], rebuilt=True),
        ShadowAnswer(3, asked, "OK!", own, ["cancel_order"], rebuilt=True),
        ShadowAnswer(4, asked, "OK!", own, [], rebuilt=True),
        ShadowAnswer(5, asked, "As 0.3.0 kept it.", own, [], rebuilt=False),
    ]


def test_the_pairs_that_differ_most_come_first_and_the_verdict_counts_them(tmp_path, capsys):
    agree = [DONE, "I have cancelled order 41."]
    differ = ["Order 41 could not be cancelled.", "Order 41 is cancelled, for a fee of 15 euros."]
    threads = [thread([[CANCEL, SIGNAL], said], shadow=True) for said in [*agree, *differ, *differ]]
    report = audit(threads, **PRICES)
    assert {pair.model_said for pair in report.shadow_answers[:4]} == {*differ}
    assert [pair.model_said for pair in report.shadow_answers[4:]] == agree[::-1]
    assert "disagree in 2 of 4 distinct pairs. Read the first 2" in report.verdict.text
    unflagged = audit(threads[:2], **PRICES).verdict.text
    assert "seem to disagree" not in unflagged
    assert "any pair may disagree" in unflagged
    (tmp_path / "log.jsonl").write_text(jsonl(threads), encoding="utf-8")
    main(["audit", str(tmp_path / "log.jsonl"), "--model=gpt-6-luna", "--pairs=2"])
    out = capsys.readouterr().out
    assert [f"Model said: {said}" in out for said in differ + agree] == [True, True, False, False]


def test_a_contradiction_comes_before_an_added_fact_and_a_courtesy_is_not_counted():
    sent = "Your mail to Ana was sent."
    contradictions = [
        (sent, "Your mail to Ana was rejected."),
        (sent, "Your mail to Ana was never sent. Anything else?"),
        (sent, "Your mail to Bob was sent."),
        ("Mail sent.", "Mail rejected."),
        ("Le mail a été envoyé à Ana.", "Le mail n'a pas été envoyé à Ana."),
    ]
    additions = [
        (sent, f"{sent} But it expires tomorrow."),
        (sent, f"{sent} Il expire demain."),
        (f"{sent} She has read it.", sent),
        (sent, "Which of the two Anas do you mean?"),
    ]
    courtesies = [
        (sent, f"{sent} Anything else?"),
        (sent, "I sent the mail to Ana. Anything else?"),
        ("Mail sent to Ana.", "Done! I have emailed Ana. Is there anything else I can help with?"),
    ]
    threads = [
        thread([[CANCEL, call("return_direct", reply=ours)], theirs], shadow=True)
        for ours, theirs in courtesies + additions + contradictions
    ]
    report = audit(threads, **PRICES)
    ranked = [(pair.would_say, pair.model_said) for pair in report.shadow_answers]
    assert ({*ranked[:5]}, {*ranked[5:9]}) == ({*contradictions}, {*additions})
    assert "disagree in 9 of 12 distinct pairs" in report.verdict.text


def test_the_command_prints_the_pairs_without_control_codes(tmp_path, capsys):
    odd = "\x1b[H\x9b\u202e\r\nDone."
    script = [[CANCEL, call("return_direct", reply=f"Ours{odd}")], f"Theirs{odd}"]
    log = tmp_path / "log.jsonl"
    log.write_text(jsonl(thread(script, shadow=True) for _ in range(2)), encoding="utf-8")
    command = ["audit", str(log), "--model=gpt-4o", "--pairs=1"]
    assert main(command) == 0
    out = capsys.readouterr().out
    assert out.replace("\n", "").isprintable()
    spelled = r"\x1b[H\x9b\u202e\r\nDone."
    assert out.count(f"Would say:  Ours{spelled}\n  Model said: Theirs{spelled}\n") == 1
    assert "Shadowed 2 times, first in conversation 1\n  Tools:      cancel_order\n" in out
    main([*command, "--json"])
    pairs = json.loads(capsys.readouterr().out)["shadow_answers"]
    assert [(p["would_say"], p["model_said"]) for p in pairs] == [
        (f"Ours{odd}", f"Theirs{odd}")
    ] * 2


@tool
def notify(to: str) -> str:
    """Tell someone."""
    return "OK" if to == "Ana" else f"Error: {to} is unknown"


@tool
def refund(order: int) -> str:
    """Refund an order."""
    return "OK"


def shadowed(*script):
    middleware = [DirectReturnMiddleware(shadow=True)]
    tools, model = [cancel_order, notify, refund], ScriptedChatModel(script)
    agent = create_agent(model, tools, system_prompt=POLICY * 5, middleware=middleware)
    return json.loads(dumps(agent.invoke({"messages": "See to it."})["messages"]))


def shadow_log():
    sent = call("return_direct", reply="Ana knows.")
    return [
        *(shadowed([CANCEL, SIGNAL], "Cancelled" + "!" * (n % 3)) for n in range(6)),
        shadowed([call("notify", to="Ana"), sent], "I told Ana."),
        shadowed([call("notify", to="Bo"), call("notify", to="Ana"), CANCEL, sent], "Who is Bo?"),
        shadowed([call("notify", to="Cy"), sent], "Who is Cy?"),
        shadowed(call("refund", order=41), "Refunded."),
    ]


def test_a_shadow_log_gives_declines_by_tool_and_keeps_replies_to_the_tools_that_it_tried():
    report = audit(shadow_log(), **PRICES)
    assert report.declines == [Decline("notify", "a call failed", "Error: Bo is unknown", 2)]
    assert report.verdict.configuration == (
        'DirectReturnMiddleware(reply=["cancel_order", "notify"])'
    )


def test_the_pairs_are_distinct_and_every_tool_has_one(tmp_path, capsys):
    log = tmp_path / "log.jsonl"
    log.write_text(jsonl(shadow_log()), encoding="utf-8")
    main(["audit", str(log), "--model=gpt-4o", "--pairs=2"])
    out = capsys.readouterr().out
    assert out.count("Tools:      cancel_order\n") == out.count("Tools:      notify\n") == 1
    assert "Shown: 2 of 4 distinct shadowed answers." in out
    assert "Declined 2 times: a call failed\n  Tool:       notify\n  Example:    Error: Bo" in out


def test_the_prediction_and_the_observation_match_what_a_live_agent_saves():
    before = audit([thread([CANCEL, DONE], off=True)], **PRICES)
    shadow = audit([thread([[CANCEL, SIGNAL], DONE], shadow=True)], **PRICES)
    live = audit([thread([[CANCEL, SIGNAL]])], **PRICES)
    saved = 1 - live.bill / before.bill
    assert saved > 0.4
    assert before.net_saving.estimate == pytest.approx(saved, abs=0.02)
    assert shadow.net_saving.observed == pytest.approx(saved, abs=0.04)
    assert live.net_saving.observed == pytest.approx(saved, abs=0.04)
    assert (shadow.requests.shadowed, shadow.requests.returned) == (1, 0)
    assert "drop shadow=True" in shadow.verdict.text
    assert live.verdict.pays


def test_a_shadowed_return_that_would_have_cut_the_work_short():
    early = thread([[CANCEL, SIGNAL], CANCEL, DONE], shadow=True)
    good = thread([[CANCEL, SIGNAL], DONE], shadow=True)
    report = audit([early, good], **PRICES)
    assert (report.requests.shadowed, report.requests.went_on) == (2, 1)
    assert "1 of the returns would have cut its work short" in report.verdict.text


def test_a_signal_that_comes_alone_does_not_pay():
    report = audit([thread([CANCEL, SIGNAL])], **PRICES)
    assert report.requests == Requests(1, 1, 1, 0, 0, {})
    assert report.net_saving.observed < 0
    assert 'try trigger="argument"' in report.verdict.text


def test_requests_by_argument():
    asking = call("cancel_order", order=41, return_direct_reply=DONE)
    refusing = call("cancel_order", order=41, return_direct=False)
    threads = [thread([asking], trigger="argument"), thread([refusing, DONE], trigger="argument")]
    report = audit(threads, **PRICES)
    assert report.requests == Requests(1, 0, 1, 0, 0, {})
    assert report.verdict.configuration == 'DirectReturnMiddleware(trigger="argument")'


def shop(asks, **options):
    """The threads of an agent with 13 tools, with the usage that a provider would report."""
    names = ["send", *(f"get_{n}" for n in range(12))]
    tools = [tool(name, description="Do one job.")(lambda order: "OK") for name in names]
    middleware = [DirectReturnMiddleware(**options)] if options else []
    threads = []
    for name in names[1:]:
        request = {"return_direct_reply": DONE} if asks else {}
        model = ScriptedChatModel([call(name, order=1), call("send", order=1, **request), DONE])
        agent = create_agent(model, tools, system_prompt=POLICY, middleware=middleware)
        messages = agent.invoke({"messages": "Look it up and send it."})["messages"]
        for sent, said in zip(model.requests, messages[1::2], strict=False):
            schemas = sum(count_tokens(compact_json(convert_to_openai_tool(t))) for t in sent.tools)
            counts = schemas + message_tokens(*sent.messages), message_tokens(said)
            said.usage_metadata = dict(zip(("input_tokens", "output_tokens"), counts, strict=True))
        threads.append(messages)
    return audit(threads, **PRICES)


@pytest.mark.parametrize("shadow", [False, True])
def test_a_log_made_as_advised_reports_the_saving_that_the_bill_shows(shadow):
    options = {"trigger": "argument", "allow": ["send"]}
    saved = 1 - shop(True, **options).bill / shop(False).bill
    report = shop(True, shadow=shadow, **options)
    assert saved > 0.2
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.005)
    advised = 'DirectReturnMiddleware(trigger="argument", allow=["send"])'
    assert (report.verdict.configuration, report.assumed_tools) == (advised, ["send"])


def test_each_agent_in_a_log_is_charged_for_its_own_tools():
    def logged(own, **arguments):
        asks = call(own.name, **arguments, return_direct_reply="Done.")
        model = ScriptedChatModel([asks])
        agent = create_agent(model, [own], middleware=[DirectReturnMiddleware(trigger="argument")])
        messages = agent.invoke({"messages": [("user", POLICY)]})["messages"]
        messages[1].usage_metadata = None
        return {"messages": messages, "tools": model.requests[0].tools}

    def bare_bill(*log):
        report = audit(log, **PRICES)
        return report.bill / (1 - report.net_saving.observed)

    first, second = logged(cancel_order, order=41), logged(notify, to="Ana")
    assert bare_bill(first, second) == pytest.approx(bare_bill(first) + bare_bill(second))


def test_a_signal_with_another_name():
    messages = thread([[CANCEL, call("finish")]], tool_name="finish")
    assert audit([messages], tool_name="finish", **PRICES).requests.asked == 1


def test_a_model_that_was_offered_the_signal_and_never_asked():
    tools = [{"name": "return_direct", "input_schema": {"type": "object"}}]
    report = audit([{"messages": thread([CANCEL, DONE]), "tools": tools}], **PRICES)
    assert report.requests.asked == 0
    assert report.net_saving.observed == pytest.approx(report.net_saving.floor)
    assert not report.verdict.pays


def test_a_tools_static_flag_is_no_sign_of_the_middleware():
    tools = [cancel_order, {"name": "ping", "return_direct": False}]
    conversation = {"messages": thread([CANCEL, DONE], off=True), "tools": tools}
    assert audit([conversation], **PRICES).requests is None


def test_a_return_is_recognised_in_a_shape_that_drops_the_marker():
    model = ScriptedChatModel([[CANCEL, SIGNAL]])
    agent = create_agent(model, [cancel_order], middleware=[DirectReturnMiddleware()])
    messages = convert_to_openai_messages(agent.invoke({"messages": "Cancel it."})["messages"])
    report = audit([messages], **PRICES)
    assert (report.model_calls, report.requests.returned) == (1, 1)


def logged_request(history, asking, **options):
    """What a proxy logs on the turn after a long direct return: the request and its response."""

    @tool
    def terms() -> str:
        """Give the terms of sale."""
        return POLICY

    def answer(messages):
        sent.extend(messages)
        return "You are welcome."

    sent = []
    middleware = [DirectReturnMiddleware(history=history, **options)]
    model = ScriptedChatModel([[call("terms"), *asking], answer])
    agent = create_agent(model, [terms], middleware=middleware)
    first = agent.invoke({"messages": "Show the terms."})["messages"]
    last = agent.invoke({"messages": [*first, ("user", "Thanks.")]})["messages"][-1]
    return audit([convert_to_openai_messages([*sent, last])], **PRICES)


@pytest.mark.parametrize("history", ["once", "omit"])
def test_the_note_that_history_sends_is_a_return_and_not_a_model_call(history):
    report = logged_request(history, [call("return_direct")])
    assert report.requests == Requests(1, 0, 1, 0, 0, {})
    assert (report.model_calls, report.final_calls) == (2, 0)
    forced = logged_request(history, [], trigger=None, decide=lambda round_: True)
    assert (forced.model_calls, forced.requests.returned) == (2, 1)


def test_a_note_is_credited_with_the_answer_that_it_stands_for():
    once, keep = (logged_request(history, [call("return_direct")]) for history in ("once", "keep"))
    assert once.bill < keep.bill
    assert once.net_saving.observed > keep.net_saving.observed > 0.4
