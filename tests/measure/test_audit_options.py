"""The audit judges with the user's own middleware."""

import json
import operator
import sys
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain_core.load import dumps
from langchain_core.tools import tool

from ddr_middleware import DirectReturnMiddleware, as_markdown
from ddr_middleware.cli import main
from ddr_middleware.measure import audit
from ddr_middleware.testing import ScriptedChatModel, call
from tests.measure._logs import POLICY, PRICES, jsonl
from tests.measure.test_audit_follow import RULES, Log

REFUND = call("refund", order=41)
DONE = "Order 41 is refunded."


def thread(*script, output="OK", middleware=None):
    refund = tool("refund", description="Refund an order.")(lambda order: output)
    model, used = ScriptedChatModel(script or [REFUND, DONE]), [middleware] if middleware else []
    agent = create_agent(model, [refund], system_prompt=POLICY * 5, middleware=used)
    return agent.invoke({"messages": "Refund order 41."})["messages"]


def audited(log, **options):
    return audit([log], middleware=DirectReturnMiddleware(**options), **PRICES)


def is_ok(result):
    return result.text == "OK"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"allow": ["book"]}, "a tool is outside allow"),
        ({"failed": is_ok}, "a call failed"),
        ({"succeeded": {"refund": {"status": "paid"}}}, "a call failed"),
        ({"ignore": ["refund"]}, "there is no tool call to answer"),
        ({"failed": lambda result: 1 / 0}, "decide, failed or a formatter raised an exception"),
    ],
)
def test_a_round_that_the_options_decline_saves_nothing(options, reason):
    assert audited(thread()).verdict.pays
    report = audited(thread(), **options)
    assert (report.unsafe, report.verdict.pays) == ({reason: 1}, False)


def test_succeeded_lets_through_what_the_default_would_not():
    log = thread(REFUND, REFUND, DONE, output="Error: see the log")
    default, own = audited(log), audited(log, succeeded={"refund": True})
    assert (default.unsafe, default.mid_turn_calls["unsafe"]) == ({"a call failed": 1}, 1)
    assert (own.unsafe, own.mid_turn_calls["ahead"]) == ({}, 1)


@pytest.mark.parametrize("reply", [False, ["book"]])
def test_where_no_reply_may_be_said_only_the_output_itself_can_end_a_turn(reply):
    assert audited(thread(), reply=reply).answers == {"echo": 0, "reply": 0, "read": 1}
    formatters = {"refund": lambda call, result: DONE}
    assert audited(thread(), reply=reply, formatters=formatters).answers["echo"] == 1


def test_the_line_to_paste_keeps_the_options():
    middleware = DirectReturnMiddleware(
        reply=["refund"],
        allow=["refund", "book"],
        failed=is_ok,
        succeeded={"refund": lambda r: "OK" in r.text, "pay": lambda r: r.id, "book": {"a": 1}},
        history="keep",
        shadow=True,
    )
    code = audit([thread()], middleware=middleware, **PRICES).verdict.configuration
    pasted = eval(code)._options
    assert (pasted.reply, pasted.allow) == ({"refund"}, {"refund", "book"})
    assert (pasted.failed, pasted.history, pasted.shadow) == (is_ok, "keep", False)
    assert pasted.succeeded.keys() == {"refund", "pay", "book"}
    assert """"refund": lambda r: 'OK' in r.text,""" in code


def test_a_function_with_no_name_is_left_for_the_user_to_fill_in():
    verdict = audited(thread(), succeeded={"refund": partial(is_ok)}).verdict
    assert 'succeeded={"refund": ...}' in verdict.configuration
    assert "put your own function" in verdict.text


def test_a_log_made_with_the_middleware_is_priced_with_its_schema():
    options = {"tool_name": "finish", "tool_description": POLICY, "succeeded": {"refund": True}}
    middleware = DirectReturnMiddleware(**options)
    log = thread([REFUND, call("finish", reply=DONE)], middleware=middleware)
    report, short = audited(log, **options), audited(log, tool_name="finish")
    assert report.signal_tokens > short.signal_tokens + 250
    assert 0 < report.net_saving.observed < short.net_saving.observed
    assert eval(report.verdict.configuration)._options == middleware._options


def test_decide_is_not_called_and_the_report_says_so():
    seen = []
    assert "`decide`" in " ".join(audited(thread(), decide=seen.append).assumptions)
    assert seen == []
    assert "default options" in audit([thread()], **PRICES).assumptions[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"middleware": DirectReturnMiddleware}, "must be an instance"),
        ({"middleware": DirectReturnMiddleware(), "tool_name": "finish"}, "the middleware's"),
    ],
)
def test_a_wrong_argument_names_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        audit([], **options)


BUILT = """
import operator
from functools import partial
from ddr_middleware import as_markdown
from ddr_middleware.testing import ScriptedChatModel

def says(text, call, result):
    return text

built: DirectReturnMiddleware = DirectReturnMiddleware(
    allow=["refund", "pay"],
    failed=operator.not_,
    checker=ScriptedChatModel([]),
    formatters={"pay": partial(says, "Paid."), "get": ["id"], "key": False, "*": as_markdown},
)
"""


@pytest.fixture
def ddr(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "log.jsonl").write_text(dumps(thread()))
    (tmp_path / "audited_shop.py").write_text(
        "from ddr_middleware import DirectReturnMiddleware\n"
        "print('Starting')\n"
        "direct = DirectReturnMiddleware(succeeded={'refund': True})\n" + BUILT
    )
    command = ["audit", "log.jsonl", "--model=gpt-4o"]
    yield lambda *flags: (main([*command, *flags]), *capsys.readouterr())
    sys.modules.pop("audited_shop", None)


def test_the_command_loads_the_middleware_from_the_current_folder(ddr):
    report = json.loads(ddr("--middleware=audited_shop:direct", "--json")[1])
    assert "succeeded={'refund': True}" in report["verdict"]["configuration"]
    assert "Judged with your options" in ddr("--middleware=audited_shop:direct")[1]


def test_options_that_were_built_in_place_are_pasted_as_they_were_typed(ddr):
    code = json.loads(ddr("--middleware=audited_shop:built", "--json")[1])["verdict"]["code"]
    exec(code, module := {**vars(sys.modules["audited_shop"])})
    pasted = module["direct"]._options
    assert (pasted.allow, pasted.failed) == ({"refund", "pay"}, operator.not_)
    assert isinstance(pasted.checker, ScriptedChatModel)
    assert pasted.formatters["pay"](None, None) == "Paid."
    assert [*pasted.formatters.values()][1:] == [["id"], False, as_markdown]


SHOP = """
import operator
from functools import partial
from json import dumps as spell
from ddr_middleware import DirectReturnMiddleware

class Mine(DirectReturnMiddleware):
    pass

class Preset(DirectReturnMiddleware):
    def __init__(self, **options):
        super().__init__(**{"follow": {"other": spell}} | options)

def make(rule):
    return DirectReturnMiddleware(follow={"other": rule}, failed=partial(operator.not_))
"""


@pytest.fixture
def verdict_for(ddr, tmp_path):
    """The verdict on a log that has rules to add, and the names of the user's module."""

    def judged(source):
        (tmp_path / "log.jsonl").write_text(jsonl(Log().threads))
        (tmp_path / "audited_shop.py").write_text(f"{SHOP}import json\n{source}\n")
        report = json.loads(ddr("--middleware=audited_shop:direct", "--json")[1])
        return report["verdict"], {**vars(sys.modules["audited_shop"])}

    return judged


@pytest.mark.parametrize(
    "source",
    [
        "direct = DirectReturnMiddleware(follow={'other': json.loads})",
        "direct = DirectReturnMiddleware(follow={'other': partial(spell)})",
        "direct = DirectReturnMiddleware(follow={'other': spell} if json else None)",
        "if json:\n    direct = DirectReturnMiddleware(follow={'other': partial(spell)})",
        "direct = Mine(follow={'other': partial(spell)})",
        "direct = Preset()",
        "direct = make(__import__('ddr_middleware').as_markdown)",
        "direct = make(spell)",
        "direct = make(json.loads)",
        "from json import decoder\ndirect = make(decoder.JSONDecoder.decode)",
    ],
)
def test_the_block_runs_in_the_users_module_and_keeps_its_set_up(verdict_for, source):
    verdict, module = verdict_for(source)
    before = module["direct"]
    exec(verdict["code"], module)
    follow = module["direct"]._options.follow
    assert repr(follow) == repr({**before._options.follow, **RULES})
    assert repr(module["direct"]._options.failed) == repr(before._options.failed)
    assert type(module["direct"]) is type(before)
    assert ("takes these options" in verdict["text"]) == (
        type(before) is not DirectReturnMiddleware
    )


@pytest.mark.parametrize("rule", ["__import__('shlex').split", "(lambda n: lambda c, r: n)([])"])
def test_a_function_that_the_users_module_cannot_name_is_left_to_fill_in(verdict_for, rule):
    verdict, _ = verdict_for(f"direct = make({rule})")
    assert '"other": ...' in verdict["code"]
    assert "put your own function" in verdict["text"]


def test_source_that_a_terminal_would_alter_is_escaped(verdict_for):
    verdict, _ = verdict_for("direct = DirectReturnMiddleware(failed=lambda r: '\t' in r.text)")
    assert r"lambda r: '\t' in r.text" in verdict["code"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("audited_shop.py", "Name the middleware as module:name"),
        ("audited_shop:absent", "no attribute 'absent'"),
        ("audited_shop:DirectReturnMiddleware", "must name an instance"),
    ],
)
def test_a_wrong_name_gets_one_line(ddr, spec, cause):
    status, out, err = ddr("--middleware", spec)
    assert (status, out) == (1, "")
    assert cause in err.splitlines()[-1]
