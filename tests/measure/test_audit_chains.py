"""Chains in the logs of real agents, and the estimate for agents without them."""

from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import tool

from ddr_middleware import DirectReturnMiddleware, looks_failed, with_fields
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit.report import Chains
from ddr_middleware.measure._audit.sizes import message_tokens
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.measure._logs import POLICY, PRICES

TOKEN_PRICES = {"input_price": 1e6, "output_price": 4e6}
NOTES = "Bring the blue tent, two stoves and dry socks. " * 40
LOOKUPS = [call("get_parcel", number=n) for n in (11, 12, 13)]
LOST = call("get_parcel", number=0)
ANSWER = "Otter has the heaviest."
ONE_AT_A_TIME = " Make at most one tool call at a time."
PUSH = " When you already know your next tool calls, make them all in one run_steps call."
END = call("return_direct", reply="Sent to Ana.")
PASS_ON = [call("open_file", path="notes.txt"), call("send", to="Ana", body="{{1}}")]


@tool
def get_parcel(number: int) -> str:
    """Look up a parcel."""
    return f'[{{"carrier": "Otter", "kilos": {number * 7}}}]' if number else "Error: it is lost"


@tool
def open_file(path: str) -> str:
    """Read a file."""
    return NOTES if path == "notes.txt" else "[]"


@tool
def send(to: str, body: str) -> str:
    """Send a message."""
    return "OK"


TOOLS = (get_parcel, open_file, send)
# These tests are about steps, so no result needs a check.
STATED = {"*": lambda result: not looks_failed(result)}
GIVEN = {"middleware": DirectReturnMiddleware(succeeded=STATED)}


class Run:
    """A real agent's run, with its bill and its log in each shape."""

    def __init__(self, *script, turns=1, system=ONE_AT_A_TIME, tools=TOOLS, **options):
        model = ScriptedChatModel(script)
        middleware = [DirectReturnMiddleware(succeeded=STATED, **options)] if options else []
        agent = create_agent(model, tools, middleware=middleware)
        self.messages = [("system", POLICY * 5 + system)]
        for said in ("Parcels 11, 12 and 13, and notes.txt for Ana.", "Thanks.")[:turns]:
            self.messages = agent.invoke({"messages": [*self.messages, ("user", said)]})["messages"]
        self.tools = model.requests[0].tools
        schemas = sum(count_tokens(compact_json(schema)) for schema in self.tools)
        billed = [m for m in self.messages if getattr(m, "usage_metadata", None)]
        self.calls = [(r.messages, said) for r, said in zip(model.requests, billed, strict=True)]
        self.bill = 0
        for sent, said in self.calls:  # As a provider would count what it was really sent.
            read, written = schemas + sum(map(message_tokens, sent)), message_tokens(said)
            said.usage_metadata = {"input_tokens": read, "output_tokens": written}
            self.bill += read + 4 * written

    def thread(self):
        return [{"messages": [*map(dumpd, self.messages)], "tools": self.tools}]

    def thread_without_schemas(self):
        return [self.messages]

    def thread_without_markers_or_usage(self):
        return [{"messages": convert_to_openai_messages(self.messages), "tools": self.tools}]

    def requests(self):
        return [
            {
                "messages": convert_to_openai_messages(sent),
                "tools": self.tools,
                "response": {"choices": [{"message": convert_to_openai_messages(said)}]},
            }
            for sent, said in self.calls
        ]

    def model_runs(self):
        return [
            {
                "trace_id": "t",
                "id": said.id,
                "run_type": "llm",
                "inputs": {"messages": [[*map(dumpd, sent)]], "tools": self.tools},
                "outputs": {"messages": [dumpd(said)]},
            }
            for sent, said in self.calls
        ]

    def whole_trace(self):
        agent = {"trace_id": "t", "id": "agent", "run_type": "chain", "inputs": {}}
        return [agent | {"outputs": self.thread()[0]}, *self.model_runs()]


SHAPES = pytest.mark.parametrize(
    "shape",
    [
        Run.thread,
        Run.thread_without_schemas,
        Run.thread_without_markers_or_usage,
        Run.requests,
        Run.model_runs,
        Run.whole_trace,
    ],
)


@SHAPES
@pytest.mark.parametrize("ending", [[], [END]], ids=["read", "returned"])
def test_steps_are_no_model_calls_and_the_saving_is_what_the_bills_show(shape, ending):
    answer = "Sent to Ana." if ending else ANSWER
    bare = Run(*LOOKUPS, answer, "Welcome.", turns=2)
    rest = ["Welcome."] if ending else [answer, "Welcome."]
    run = Run(chain(*LOOKUPS, *ending), *rest, turns=2, chain=True)
    report = audit(shape(run), **TOKEN_PRICES)
    assert report.chains == Chains(written=1, steps=3, calls_saved=2, stopped={})
    assert (report.model_calls, report.requests.returned) == (len(run.calls), len(ending))
    assert report.bill == pytest.approx(run.bill)
    assert report.net_saving.observed == pytest.approx(1 - run.bill / bare.bill, abs=0.01)
    assert report.verdict.configuration == "DirectReturnMiddleware(chain=True)"


@SHAPES
@pytest.mark.parametrize("read_only", [[], ["get_parcel"]], ids=["in turn", "at once"])
def test_independent_steps_are_one_call_for_an_agent_that_may_call_in_parallel(shape, read_only):
    bare = Run(LOOKUPS, ANSWER, system="")
    run = Run(chain(*LOOKUPS), ANSWER, system="", chain=True, read_only=read_only)
    report = audit(shape(run), **TOKEN_PRICES)
    assert (report.chains, report.verdict.pays) == (Chains(1, 3, 0, {}), False)
    assert report.verdict.net_saving == pytest.approx(1 - run.bill / bare.bill, abs=0.01)
    assert audit(shape(run), one_at_a_time=True, **TOKEN_PRICES).chains.calls_saved == 2


def test_only_a_step_that_waits_for_another_saves_such_an_agent_a_call():
    run = Run(chain(*PASS_ON, *LOOKUPS), ANSWER, system="", chain=True)
    assert audit(run.thread(), **PRICES).chains == Chains(1, 5, 1, {})


@pytest.mark.parametrize(
    ("order", "saved"),
    [
        ("Call only one tool at a time.", 2),
        ("Use a single function call per response.", 2),
        ("Never make parallel tool calls.", 2),
        ("Do not call tools in parallel.", 2),
        ("Ask one question at a time.", 0),
        ("Make parallel tool calls where you can.", 0),
    ],
)
def test_a_prompt_can_rule_out_parallel_calls(order, saved):
    run = Run(chain(*LOOKUPS), ANSWER, system=order, chain=True)
    assert audit(run.thread(), **PRICES).chains.calls_saved == saved


def test_the_push_and_the_lists_of_fields_are_charged():
    Parcel = TypedDict("Parcel", {f"weight_on_day_{n}": int for n in range(30)})

    @tool
    def weigh(number: int) -> Parcel:
        """Weigh a parcel."""

    bare = Run(*LOOKUPS, ANSWER, tools=[get_parcel, weigh])
    hinted = {"system": ONE_AT_A_TIME + PUSH, "tools": [get_parcel, with_fields(weigh)]}
    run = Run(chain(*LOOKUPS), ANSWER, chain=True, **hinted)
    observed = audit(run.thread(), **TOKEN_PRICES).verdict.net_saving
    assert observed == pytest.approx(1 - run.bill / bare.bill, abs=0.002)


@SHAPES
def test_a_log_that_ends_on_a_chains_return(shape):
    report = audit(shape(Run(chain(*PASS_ON, END), chain=True)), **PRICES)
    assert (report.model_calls, report.chains.steps, report.requests.returned) == (1, 2, 1)
    assert report.assumed_returns == (shape in (Run.requests, Run.model_runs))


@SHAPES
def test_a_stopped_chain_counts_only_the_steps_that_ran(shape):
    run = Run(chain(LOOKUPS[0], LOST, LOOKUPS[1], END), "One is lost.", chain=True)
    report = audit(shape(run), **TOKEN_PRICES)
    assert report.chains == Chains(1, 2, 1, {"a call failed": 1})
    assert (report.requests.declined, report.unsafe) == ({}, {"a call failed": 1})
    assert report.bill == pytest.approx(run.bill, rel=0.01)


@SHAPES
def test_a_refused_chain_is_a_wasted_model_call(shape):
    bare = Run(LOOKUPS[0], ANSWER)
    run = Run(chain(call("no_such_tool")), LOOKUPS[0], ANSWER, chain=True)
    report = audit(shape(run), **PRICES)
    assert report.chains == Chains(1, 0, 0, {"the chain is not valid": 1})
    assert report.net_saving.observed == pytest.approx(1 - run.bill / bare.bill, abs=0.01)


def test_a_reference_is_credited_with_the_text_that_nobody_retyped():
    retype = call("send", to="Ana", body=NOTES)
    bare = Run(PASS_ON[0], retype, "Sent to Ana.", "Welcome.", turns=2)
    run = Run(chain(*PASS_ON, END), "Welcome.", turns=2, chain=True)
    saved = 1 - run.bill / bare.bill
    observed = audit(run.thread(), **TOKEN_PRICES).chain_saving.observed
    assert observed == pytest.approx(saved, abs=0.01)
    predicted = audit(bare.thread(), **TOKEN_PRICES, **GIVEN).chain_saving
    assert predicted.estimate == pytest.approx(saved, abs=0.04)
    assert predicted.ceiling > predicted.estimate


def test_a_step_fills_no_cache():
    run = Run(chain(*LOOKUPS), ANSWER, chain=True)
    first, second = (said.usage_metadata["input_tokens"] for _, said in run.calls)
    assert second > first > 1024
    report = audit(run.thread(), cache=True, **TOKEN_PRICES)
    assert report.cached.bill == pytest.approx(
        run.bill - 0.9 * (2 * first - message_tokens(run.messages[1]))
    )


def test_a_chain_beside_the_argument_trigger_keeps_that_trigger():
    run = Run(chain(*PASS_ON, END), chain=True, trigger="argument")
    assert audit(run.thread(), **PRICES).verdict.configuration == (
        'DirectReturnMiddleware(trigger="argument", chain=True)'
    )


def test_an_agents_own_run_steps_is_an_ordinary_tool():
    own = tool("run_steps", description="Walk.")(lambda steps: "OK")
    agent = create_agent(ScriptedChatModel([call("run_steps", steps=3), "Done."]), [own])
    report = audit([agent.invoke({"messages": "Walk."})["messages"]], **PRICES)
    assert (report.chains, report.requests, report.ending_tools[0].name) == (None, None, own.name)


def test_the_estimate_is_what_a_pushed_model_saves_if_it_chains():
    def saved(*script, **options):
        return 1 - Run(*script, ANSWER, chain=True, **options).bill / bare.bill

    bare, pushed = Run(*LOOKUPS, ANSWER), {"system": ONE_AT_A_TIME + PUSH}
    report = audit(bare.thread(), **TOKEN_PRICES, **GIVEN)
    advised = eval(report.verdict.configuration)._options
    assert (advised.trigger, advised.chain) == (None, True)
    quiet = saved(chain(*LOOKUPS), trigger=None, **pushed)
    assert report.verdict.net_saving == pytest.approx(quiet, abs=0.02)
    assert report.chain_saving.estimate == pytest.approx(saved(chain(*LOOKUPS), **pushed), abs=0.02)
    idle = audit(Run(*LOOKUPS, ANSWER, chain=True).thread(), **TOKEN_PRICES)
    assert -report.chain_cost == pytest.approx(saved(*LOOKUPS))
    assert idle.chain_saving.observed == pytest.approx(saved(*LOOKUPS))


def test_the_floor_pays_for_a_wrong_step_and_its_result():
    invented = call("open_file", path="notes.txt", why="summarise")
    bare = Run(LOOKUPS[0], invented, ANSWER)
    wasteful = Run(chain(LOOKUPS[0], PASS_ON[0]), invented, ANSWER, chain=True)
    report = audit(bare.thread(), **TOKEN_PRICES, **GIVEN)
    assert report.chain_saving.floor < report.chain_saving.estimate < 0
    assert report.chain_saving.floor == pytest.approx(1 - wasteful.bill / bare.bill, abs=0.04)
    assert not report.verdict.pays


@pytest.mark.parametrize(
    ("script", "kinds"),
    [
        ([LOOKUPS[0], call("get_parcel", number=77)], {"read": 1}),
        ([LOOKUPS[0], *[call("get_parcel", number=77)] * 2], {"read": 1, "ahead": 1}),
        ([LOOKUPS[0], call("send", to="Ana", body="Hi")], {"read": 1}),
        ([call("open_file", path="a"), call("open_file", path="b")], {"read": 1}),
        ([LOOKUPS[0], call("get_parcel", number=5)], {"read": 1}),
        ([LOST, LOOKUPS[0]], {"unsafe": 1}),
        (LOOKUPS, {"ahead": 2}),
    ],
    ids=["news", "news once read", "action", "no hit", "invented", "failed", "a list"],
)
def test_which_calls_could_have_been_written_ahead(script, kinds):
    report = audit(Run(*script, ANSWER).thread(), **PRICES)
    assert {kind: n for kind, n in report.mid_turn_calls.items() if n} == kinds
