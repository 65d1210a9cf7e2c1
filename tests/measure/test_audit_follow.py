"""The rules that the audit finds, pasted into a real agent and held against its bill."""

import json
from itertools import repeat

import pytest
from langchain.agents import create_agent
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import StructuredTool

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.cli import main
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit.report import FollowRule
from ddr_middleware.measure._audit.sizes import call_tokens, message_tokens
from ddr_middleware.measure._audit.words import is_lookup
from ddr_middleware.measure._logs import to_conversation
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import ScriptedChatModel, call
from tests.measure._logs import POLICY, jsonl

TOKEN_PRICES = {"input_price": 1e6, "output_price": 4e6}
ONE_AT_A_TIME = " Make one tool call at a time."
RULES = {
    "find_user": {"get_user": {"user_id": "{{1}}"}},
    "get_user": {"get_order": {"order_id": "{{1.orders.*}}"}},
}
READ_ONLY = ["get_order", "get_user"]


def find_user(email: str):
    return f"user_{email}"


def get_user(user_id: str):
    return json.dumps({"tier": "gold", "orders": [f"{user_id}_{n}" for n in "abc"]})


def get_order(order_id: str):
    goods = {"a": "lamp", "b": "kettle", "c": "stool"}[order_id[-1]]
    return json.dumps({"id": order_id, "items": [goods], "note": "Handle with care. " * 10})


def as_tools(**functions):
    return [StructuredTool.from_function(f, name=n, description=".") for n, f in functions.items()]


SHOP = as_tools(find_user=find_user, get_user=get_user, get_order=get_order)


def orders_task(name, *, parallel=False, wanted="abc"):
    """The rounds of a bare agent, and then its answer."""
    orders = [call("get_order", order_id=f"user_{name}_{n}") for n in wanted]
    goods = [json.loads(get_order(n))["items"][0] for n in wanted]
    return [
        [call("find_user", email=name)],
        [call("get_user", user_id=f"user_{name}")],
        *([orders] if parallel else [[order] for order in orders]),
        f"As a gold member, you bought: {', '.join(goods)}.",
    ]


NAMES = ("ana", "bo", "cy")
TASKS = [orders_task(name) for name in NAMES]


class Log:
    """A real agent's runs. Its model makes a task's calls, unless their results have come."""

    def __init__(self, tasks=TASKS, middleware=None, tools=SHOP, system=ONE_AT_A_TIME):
        self.threads, self.requests, self.bill = [], [], 0
        for task in tasks:
            model = ScriptedChatModel(repeat(lambda sent, left=[*task]: self._say(left, sent)))
            agent = create_agent(model, tools, middleware=[middleware] if middleware else [])
            opening = [("system", POLICY * 5 + system), ("user", "What did I buy?")]
            messages = agent.invoke({"messages": opening})["messages"]
            written = [message for message in messages if getattr(message, "usage_metadata", None)]
            for request, said in zip(model.requests, written, strict=True):
                read = sum(count_tokens(compact_json(schema)) for schema in request.tools)
                read += sum(map(message_tokens, request.messages))
                said.usage_metadata = {"input_tokens": read, "output_tokens": message_tokens(said)}
                self.bill += read + 4 * message_tokens(said)
                sent, answer = map(convert_to_openai_messages, (request.messages, said))
                response = {"choices": [{"message": answer}]}
                self.requests.append({"messages": sent, "tools": request.tools, **response})
            self.threads.append({"messages": [*map(dumpd, messages)], "tools": request.tools})

    @staticmethod
    def _say(left, sent):
        read = "".join(message.text for message in sent)
        while not isinstance(round_ := left.pop(0), str):
            heading = "Also called {name}({})".format
            calls = [
                made
                for made in round_
                if heading(json.dumps(made["args"], ensure_ascii=False), **made) not in read
            ]
            if calls:
                return calls
        return round_

    def audited(self, **options):
        return audit(self.threads, **TOKEN_PRICES, **options)


def pasted(verdict):
    exec(verdict.code, namespace := {})
    return namespace["direct"]


def saving_when_pasted(tasks, **setting):
    """Give the report on a bare agent, and what its line then saves on the same tasks."""
    bare = Log(tasks, **setting)
    report = bare.audited()
    return report, 1 - Log(tasks, pasted(report.verdict), **setting).bill / bare.bill


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("wanted", ["abc", "a"])
def test_the_line_saves_what_the_verdict_says(parallel, wanted):
    tasks = [orders_task(name, parallel=parallel, wanted=wanted) for name in NAMES]
    report, saved = saving_when_pasted(tasks)
    options = pasted(report.verdict)._options
    assert (options.follow, options.read_only, options.trigger) == (RULES, {*READ_ONLY}, None)
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.03)
    assert saved > 0.4
    assert "check that those in read_only change nothing" in report.verdict.text
    assert report.verdict.held_out_saving == pytest.approx(saved, abs=0.03)


def test_each_rule_shows_how_often_it_held_and_what_goes_unused(tmp_path, capsys):
    stops_early = [*orders_task("di")[:2], "You are a gold member."]
    log = Log([*TASKS[:2], orders_task("cy", wanted="a"), stops_early])
    asking, order = to_conversation(log.threads[0]).messages[6:8]
    unused = 5 * (call_tokens(*asking.tool_calls) + message_tokens(order))
    assert log.audited().follow_rules == [
        FollowRule("find_user", "get_user", {"user_id": "{{1}}"}, 4, 4, 0, advised=True),
        FollowRule(
            *("get_user", "get_order", {"order_id": "{{1.orders.*}}"}),
            *(3, 4, pytest.approx(unused, rel=0.05), True),
        ),
    ]
    (tmp_path / "log.jsonl").write_text(jsonl(log.threads), encoding="utf-8")
    main(["audit", str(tmp_path / "log.jsonl"), "--model=gpt-4o"])
    assert "get_user get_order 3 of 4" in " ".join(capsys.readouterr().out.split())


def test_a_rule_whose_unused_results_cost_more_than_it_saves_is_not_advised():
    def get_user(user_id: str):
        return json.dumps({"orders": [f"{user_id}_{n}_a" for n in range(30)] + [f"{user_id}_a"]})

    tools = as_tools(
        find_user=find_user, get_user=get_user, get_order=lambda order_id: get_order(order_id) * 4
    )
    report, saved = saving_when_pasted([orders_task(n, wanted="a") for n in NAMES], tools=tools)
    advised = {rule.tool: rule.advised for rule in report.follow_rules}
    assert advised == {"get_user": True, "get_order": False}
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.02)


def test_a_rule_that_holds_in_only_one_half_of_the_log_is_not_advised():
    stops_early = [orders_task("di")[0], "I found you."]
    report = Log([TASKS[0], stops_early, stops_early, TASKS[1]]).audited()
    assert [(rule.held, rule.advised) for rule in report.follow_rules] == [(2, False)] * 2
    assert "follow" not in (report.verdict.code or "")


def test_the_held_out_saving_has_only_the_rules_of_the_other_half():
    stops_early = [*orders_task("di")[:2], "You are a gold member."]
    tasks = [TASKS[0], stops_early]
    first = {"find_user": RULES["find_user"]}
    quiet = DirectReturnMiddleware(trigger=None, read_only=READ_ONLY, follow=first)
    crossed = Log(tasks[:1], quiet).bill + Log(tasks[1:], following()).bill
    verdict = Log(tasks).audited().verdict
    assert verdict.held_out_saving == pytest.approx(1 - crossed / Log(tasks).bill, abs=0.005)
    assert verdict.held_out_saving < verdict.net_saving


def test_one_conversation_makes_no_rule():
    assert Log(TASKS[:1]).audited().follow_rules == []


def two_step(first, second, output, arguments, answer="Here is my summary."):
    """Tools and tasks in which the second tool's arguments come from the first one's output."""
    schema = {"type": "object", "properties": {}}
    for name, value in arguments("x").items():
        schema["properties"][name] = {"type": "array" if isinstance(value, list) else "string"}
    tools = [
        StructuredTool.from_function(output, name=first, description="."),
        StructuredTool(
            name=second,
            description=".",
            args_schema=schema,
            func=lambda **_: '[{"rating": 4, "remark": "quiet and clean"}]',
        ),
    ]
    tasks = [
        [[call(first, city=city)], [call(second) | {"args": arguments(city)}], answer]
        for city in NAMES
    ]
    return tasks, tools


@pytest.mark.parametrize(
    ("output", "arguments"),
    [
        (lambda city: json.dumps({"top": {"id": f"h_{city}"}}), lambda c: {"id": f"h_{c}"}),
        (lambda city: json.dumps([{"id": f"h_{city}"}]), lambda c: {"id": f"h_{c}", "in": "EUR"}),
        (lambda city: str({"ids": [f"a_{city}", "b"]}), lambda c: {"ids": [f"a_{c}", "b"]}),
        (lambda city: f"Hotels: Inn {city}\nRitz\n", lambda c: {"names": [f"Inn {c}", "Ritz"]}),
        (lambda city: f"Inn {city}\n", lambda c: {"name": f"Inn {c}"}),
        (lambda city: f"Hotels: Inn {city}\n", lambda c: {"name": f"Inn {c}"}),
        (lambda city: str({"inn_id": f"{city}1", "bar_id": "b2"}), lambda c: {"inn": f"{c}1"}),
    ],
    ids=[
        "nested",
        "with a constant",
        "a list at once",
        "lines at once",
        "each line",
        "headed",
        "ids",
    ],
)
def test_the_shapes_of_a_rule(output, arguments):
    tasks, tools = two_step("list_hotels", "get_reviews", output, arguments)
    report, saved = saving_when_pasted(tasks, tools=tools)
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.02)
    assert saved > 0.25
    expression = eval(report.verdict.configuration)
    assert Log(tasks, expression, tools).bill == Log(tasks, pasted(report.verdict), tools).bill
    assert "lambda" not in report.verdict.code
    assert ("def " in report.verdict.code) == output("x").startswith("Hotels: ")
    assert max(map(len, report.verdict.code.splitlines())) <= 88


@pytest.mark.parametrize("lines", [False, True])
def test_names_and_values_from_a_log_stay_text_in_the_line(lines):
    odd = "\"}}]), print(1) #\\ \x1b[2J\n'é"

    def output(city):
        return f"Ids: h_{city}\n" if lines else json.dumps({"id": f"h_{city}"})

    def arguments(city):
        return {f"id{odd}": f"h_{city}", "note": odd}

    tasks, tools = two_step(f"list{odd}", f"get{odd}", output, arguments)
    report, saved = saving_when_pasted(tasks, tools=tools)
    assert report.verdict.code.replace("\n", "").isprintable()
    assert saved > 0.25


@pytest.mark.parametrize(
    "output",
    [
        lambda city: {"Desk Lamp": "p1", "T-Shirt": "p7"},
        lambda city: {"lamp": "p7", "kettle": "p1"},
        lambda city: {"lamp": {"id": "p7"}, "kettle": {"id": "p1"}},
        lambda city: {"product_a": "p7", "product_b": "p1"},
        lambda city: {"tier": "gold", "cards": {"card_4711": {"id": "p7"}}},
        lambda city: {"lamp": "p7", "kettle": "p1", "stool": None},
        lambda city: {"lamp": "p7", "kettle": "p1", "currency": "USD"},
        lambda city: {"lamp": {"id": "p7", "sale": True}, "kettle": {"id": "p1"}},
        lambda city: {"products": {"Lamp": "p7"}},
        lambda city: {"Product Guide": "p7", "Lamp": "p1"},
    ],
    ids=lambda output: compact_json(output("")),
)
def test_no_rule_rests_on_a_key_that_is_data(output):
    tasks, tools = two_step("list_all", "get_product", output, lambda c: {"product_id": "p7"})
    report = Log(tasks, tools=tools).audited()
    assert (report.follow_rules, report.verdict.pays) == ([], False)


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"id": "e1", "bestseller": "p7", "name": "Ana"}, "bestseller"),
        ({"id": "p7", "shop_id": "s1", "maker_id": "m1", "name": "Lamp"}, "id"),
        ({"sku": "p7", "added": "2026-01-02", "sold": "2026-02-03", "price": 5}, "sku"),
        ({"product_id": "p7", "product_code": "c1", "shop_id": "s1"}, "product_id"),
        ({"Sku": "p7", "Name": "Lamp", "Note": None}, "Sku"),
        ({"data": {"Product ID": "p7", "Shop ID": "s1"}}, "data.Product ID"),
        ({"top": {"id": "p7", "name": "a", "kg": 1}, "shop": {"id": "s1"}}, "top.id"),
    ],
)
def test_a_real_field_is_advised_though_its_value_is_like_others(record, field):
    tasks, tools = two_step("find", "get_product", lambda city: record, lambda c: {"id": "p7"})
    [rule] = Log(tasks, tools=tools).audited().follow_rules
    assert (rule.args, rule.advised) == ({"id": "{{1." + field + "}}"}, True)


@pytest.mark.parametrize("heading", ["Hotel Names: ", "Hotel Names:\n"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_heading_is_never_looked_up(heading, first):
    hotels, asked = ["Ritz", "Savoy", "Astoria"], []

    def get_price(hotel: str):
        asked.append(hotel)
        return '[{"eur": 100}]'

    tools = as_tools(list_hotels=lambda city: heading + "\n".join(hotels), get_price=get_price)
    prices = [call("get_price", hotel=hotel) for hotel in hotels[first:]]
    tasks = [[[call("list_hotels", city=city)], prices, "Here is my summary."] for city in NAMES]
    verdict = Log(tasks, tools=tools).audited().verdict
    asked.clear()
    Log(tasks[:1], pasted(verdict), tools)
    assert sorted(asked) == sorted(hotels)


def each_order(call, result):
    orders = json.loads(result.text)["orders"]
    return [{"name": "get_order", "args": {"order_id": order}} for order in orders]


def first_order(call, result):
    return each_order(call, result)[:1]


@pytest.mark.parametrize(
    ("own", "counts"),
    [
        ({"get_order": {"order_id": "{{1.orders.0}}"}}, False),
        (first_order, False),
        (lambda call, result: 1 / 0, False),
        (RULES["get_user"], True),
        ({"get_cart": {}}, True),
        (each_order, True),
    ],
)
def test_no_saving_is_promised_from_a_rule_that_the_users_own_keeps_out(own, counts):
    tasks = [orders_task(name, parallel=True) for name in NAMES]
    given = DirectReturnMiddleware(read_only=["get_order", "get_cart"], follow={"get_user": own})
    bare = Log(tasks)
    report = bare.audited(middleware=given)
    assert [rule.advised for rule in report.follow_rules if rule.tool == "get_order"] == [counts]
    assert ("After get_user, your own rule stays" in report.verdict.text) != counts
    exec(report.verdict.code, module := {**globals()})
    saved = 1 - Log(tasks, module["direct"]).bill / bare.bill
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.04)


def test_an_accent_is_the_same_as_one_character_or_as_two():
    tasks, tools = two_step("find", "get", lambda city: "Zoe\u0301", lambda c: {"name": "Zoé"})
    [rule] = Log(tasks, tools=tools).audited().follow_rules
    assert (rule.args, rule.advised) == ({"name": "{{1}}"}, True)


def test_a_constant_that_looks_like_a_reference_makes_no_rule():
    tasks, tools = two_step("find", "get", lambda city: city, lambda c: {"id": c, "as": "{{1}}"})
    assert Log(tasks, tools=tools).audited().follow_rules == []


@pytest.mark.parametrize("second", ["cancel_booking", "charge_card", "mark_as_read"])
def test_a_tool_that_may_change_something_is_never_a_follow_up(second):
    tasks, tools = two_step("find", second, lambda city: f"b_{city}", lambda c: {"id": f"b_{c}"})
    report = Log(tasks, tools=tools).audited()
    assert not any(rule.advised for rule in report.follow_rules)
    assert "follow" not in (report.verdict.configuration or "")


def test_a_tool_that_the_user_calls_read_only_needs_no_check():
    tasks, tools = two_step("find", "weather", lambda city: f"p_{city}", lambda c: {"at": f"p_{c}"})
    own = DirectReturnMiddleware(read_only=["weather"])
    verdict = Log(tasks, tools=tools).audited(middleware=own).verdict
    assert pasted(verdict)._options.follow == {"find": {"weather": {"at": "{{1}}"}}}
    assert "change nothing" not in verdict.text


@pytest.mark.parametrize(
    ("name", "description", "reads"),
    [
        ("getOrder", "", True),
        ("github__get_issue", "", True),
        ("order_details", "Look up an order.", True),
        ("order_details", "", False),
        ("get_or_create_cart", "", False),
        ("check_out", "", False),
        ("clear_search_history", "", False),
        ("update_order", "Gets the order and changes it.", False),
    ],
)
def test_which_tools_are_guessed_to_be_read_only(name, description, reads):
    assert is_lookup(name, description) == reads


def test_a_follow_up_and_a_direct_return_are_not_both_credited_for_one_round():
    tools = as_tools(find_user=find_user, get_balance=lambda user_id: '{"balance": 1250}')
    tasks = [
        [[call("find_user", email=n)], [call("get_balance", user_id=f"user_{n}")], "It is 1250."]
        for n in NAMES
    ]
    report, saved = saving_when_pasted(tasks, tools=tools)
    assert report.answers["reply"] == 3
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.02)


def following(**options):
    return DirectReturnMiddleware(trigger=None, read_only=READ_ONLY, follow=RULES, **options)


@pytest.mark.parametrize(
    ("system", "wanted", "calls_saved"),
    [(ONE_AT_A_TIME, "abc", 4), (ONE_AT_A_TIME, "a", 2), ("", "abc", 2)],
)
@pytest.mark.parametrize("shape", ["threads", "requests"])
def test_follow_ups_in_a_log_are_credited_as_the_bills_show(shape, system, wanted, calls_saved):
    tasks = [orders_task(name, parallel=not system, wanted=wanted) for name in NAMES]
    bare, live = Log(tasks, system=system), Log(tasks, following(), system=system)
    report = audit(getattr(live, shape), **TOKEN_PRICES)
    assert (report.model_calls, report.bill) == (len(live.requests), pytest.approx(live.bill))
    assert report.follow_ups == {"made": 3 * 4, "calls_saved": 3 * calls_saved}
    assert report.verdict.net_saving == pytest.approx(1 - live.bill / bare.bill, abs=0.01)
    assert (pasted(report.verdict)._options.follow, report.alternative) == (RULES, None)


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [("abc", "Only {name}_c can be returned."), ("a", "Return {name}_a, unless it is a stool.")],
    ids=["no word of its result", "a later result's word by chance"],
)
def test_a_follow_up_is_used_if_the_model_names_what_it_looked_up(wanted, answer):
    tasks = [[*orders_task(n, wanted=wanted)[:-1], answer.format(name=f"user_{n}")] for n in NAMES]
    bare, live = Log(tasks), Log(tasks, following())
    report = live.audited()
    assert report.follow_ups["calls_saved"] == 3 * (1 + len(wanted))  # The user, then the orders.
    assert report.verdict.net_saving == pytest.approx(1 - live.bill / bare.bill, abs=0.01)


def test_a_name_that_two_follow_ups_looked_up_shows_the_use_of_neither():
    tools = as_tools(find_user=find_user, get_user=get_user, get_cart=lambda user_id: "a vase")
    rules = {"find_user": {key: {"user_id": "{{1}}"} for key in ["get_user", "get_cart"]}}
    both = DirectReturnMiddleware(trigger=None, read_only=["get_user", "get_cart"], follow=rules)
    task = [*orders_task("di")[:2], "You, user_di, are a gold member."]
    assert Log([task], both, tools).audited().follow_ups == {"made": 2, "calls_saved": 1}


@pytest.mark.parametrize("rate", [0.75, 1.3])
@pytest.mark.parametrize("wanted", ["abc", "a"])
def test_the_saving_is_the_same_where_the_providers_tokenizer_has_another_scale(rate, wanted):
    tasks = [orders_task(name, wanted=wanted) for name in NAMES]
    live = Log(tasks, following())
    saved = live.audited().verdict.net_saving
    for message in (message for thread in live.threads for message in thread["messages"]):
        usage = message["kwargs"].get("usage_metadata", {})
        usage |= {name: round(rate * count) for name, count in usage.items()}
    assert live.audited().verdict.net_saving == pytest.approx(saved, abs=0.002)


def test_follow_ups_too_few_to_show_their_rules_are_credited_and_no_rule_is_claimed():
    verdict = Log(TASKS[:1], following()).audited().verdict
    assert verdict.pays
    assert "rules" not in verdict.text


def test_output_that_only_resembles_a_follow_up_is_the_tools_own():
    tasks, tools = two_step("find", "get", lambda city: "a\n\nAlso called b({c}):\nd", lambda c: {})
    assert Log(tasks, tools=tools).audited().follow_ups == {}


def test_follow_ups_are_folded_where_the_log_has_no_usage():
    live = Log(TASKS, following())
    for message in (message for thread in live.threads for message in thread["messages"]):
        message["kwargs"].pop("usage_metadata", None)
    assert live.audited().bill == pytest.approx(live.bill)


def test_a_shadow_log_counts_the_follow_ups_that_are_still_to_be_gained():
    report = Log(TASKS, following(shadow=True)).audited(middleware=following(shadow=True))
    assert report.follow_ups == {"shadowed": 3 * 4}
    saved = 1 - Log(TASKS, pasted(report.verdict)).bill / Log(TASKS).bill
    assert report.verdict.net_saving == pytest.approx(saved, abs=0.03)


def test_a_signal_that_is_never_used_is_a_loss_and_the_rules_are_the_alternative():
    report = Log(TASKS, DirectReturnMiddleware()).audited()
    assert (report.verdict.pays, pasted(report.alternative)._options.follow) == (False, RULES)
