"""The audit's figures, against sums worked out by hand."""

import json

import pytest
from langchain_core.messages import convert_to_messages

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware._options import Options
from ddr_middleware._stored import SIGNAL_RESULT
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit import sizes
from ddr_middleware.measure._audit.words import classify, words
from ddr_middleware.measure._tokens import compact_json, count_tokens
from tests.measure._logs import (
    COMPARED,
    CONFIRMED,
    CONVERSATIONS,
    PARALLEL,
    POLICY,
    PRICES,
    anthropic,
    calls,
    openai,
    result,
    says,
    turn,
    user,
)

# One USD for an input token and four for an output token, so that sums can be read.
ROUND_PRICES = {"input_price": 1e6, "output_price": 4e6}
FRAMING = 4
SCHEMA = sizes.schema_tokens(Options())
KEPT = sizes.CALL_TOKENS + count_tokens(SIGNAL_RESULT)


def usage(tokens_in, tokens_out, cached=0):
    details = {"cached_tokens": cached}
    counts = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    return {"usage": {**counts, "prompt_tokens_details": details}}


def logged(cached=(0, 0, 0)):
    """A confirmed action, then small talk."""
    return [
        user("Cancel order 41."),
        calls(("cancel_order", {"order": 41}), **usage(2000, 20, cached[0])),
        result("OK"),
        says("It is cancelled.", **usage(2100, 10, cached[1])),
        user("Thanks"),
        says("You are welcome.", **usage(2200, 5, cached[2])),
    ]


def test_the_sums_on_logged_usage():
    report = audit([logged()], **ROUND_PRICES)
    bill, final = 6300 + 4 * 35, 2100 + 4 * 10
    reply = 4 * (sizes.CALL_TOKENS + 10) + (KEPT + 10)  # Written once, and read by one call.
    assert report.bill == pytest.approx(bill)
    assert report.final_share == pytest.approx(final / bill)
    assert report.net_saving.floor == pytest.approx(-3 * SCHEMA / bill)
    assert report.net_saving.estimate == pytest.approx((final - reply - 2 * SCHEMA) / bill)
    assert report.break_even_rate == pytest.approx(3 * SCHEMA / (final - reply + SCHEMA))
    assert report.net_saving_at(report.break_even_rate) == pytest.approx(0)
    assert sum(sum(parts.values()) for parts in report.spend.values()) == pytest.approx(1)
    assert (report.counted_calls, report.cached, report.requests) == (0, None, None)


def test_the_ceiling_shows_the_output_where_that_is_cheaper_than_a_reply():
    report = audit([logged()], **ROUND_PRICES)
    echo = 4 * sizes.CALL_TOKENS + KEPT + count_tokens("OK") - 10
    assert report.net_saving.ceiling == pytest.approx((2140 - echo - 2 * SCHEMA) / 6440)


def test_without_usage_every_earlier_message_and_schema_is_counted():
    tool = {"type": "function", "function": {"name": "cancel_order", "description": "Cancels."}}
    prompt = count_tokens(POLICY) + count_tokens("Please see to order 41.") + 2 * FRAMING
    call = count_tokens("cancel_order") + count_tokens('{"order":41}') + 2 * FRAMING
    output, answer = (count_tokens(text) + FRAMING for text in ("OK", "Order 41 is cancelled."))
    bare = audit([CONFIRMED], **ROUND_PRICES)
    assert bare.bill == pytest.approx(2 * prompt + call + output + 4 * (call + answer))
    assert (bare.counted_calls, bare.calls_without_schemas) == (2, 2)

    full = audit([{"messages": CONFIRMED, "tools": [tool]}], **ROUND_PRICES)
    assert full.bill - bare.bill == pytest.approx(2 * count_tokens(compact_json(tool)))
    assert full.calls_without_schemas == 0


def test_a_call_without_usage_is_counted_from_the_last_one_with_it():
    messages = [user("Hi"), says("Yes", **usage(5000, 1)), user("Bye"), says("Bye", **usage(0, 0))]
    report = audit([messages], **ROUND_PRICES)
    word = 1 + FRAMING
    assert report.bill == pytest.approx(5004 + 5000 + 2 * word + 4 * word)
    assert report.counted_calls == 1


def test_a_reply_does_not_repeat_the_thinking():
    messages = logged()[:4]
    plain = audit([messages], **ROUND_PRICES)
    thought = {"completion_tokens": 510, "completion_tokens_details": {"reasoning_tokens": 500}}
    messages[3]["usage"] |= thought
    report = audit([messages], **ROUND_PRICES)
    gained = report.net_saving.estimate * report.bill - plain.net_saving.estimate * plain.bill
    assert gained == pytest.approx(4 * 500)


def test_caching_is_reported_beside_the_uncached_figures():
    report = audit([logged()], cache=True, **ROUND_PRICES)
    # All but the question is the system prompt and the tools, which a busy agent has cached.
    question = count_tokens("Cancel order 41.") + FRAMING
    bill = 0.1 * (2000 - question) + question + (200 + 100) + (210 + 100) + 4 * 35
    # The 100 new tokens of the skipped call must now be read in full by the next one.
    avoided = 300 + 4 * 10 - 100 * 0.9
    reply = 4 * (sizes.CALL_TOKENS + 10) + (KEPT + 10)
    assert report.bill == pytest.approx(6440)
    assert report.cached.bill == pytest.approx(bill)
    assert report.cached.net_saving.floor == pytest.approx(-0.3 * SCHEMA / bill)
    assert report.cached.net_saving.estimate == pytest.approx(
        (avoided - reply - 0.2 * SCHEMA) / bill
    )


def test_a_logged_cache_is_used_without_being_asked_for():
    report = audit([logged(cached=(1000, 0, 2000))], model="gpt-4o")
    assert report.cached.bill == pytest.approx((3300 * 2.5 + 3000 * 1.25 + 35 * 10) / 1e6)
    assert "cached bill" in report.verdict.text


def test_a_logged_cache_misses_as_much_with_the_middleware_as_without():
    report = audit([logged(cached=(0, 2000, 0))], cache_price=0, **ROUND_PRICES)
    assert report.cached.bill == pytest.approx(2000 + 100 + 2200 + 4 * 35)
    assert report.cached.signal_cost == pytest.approx(2 * SCHEMA / report.cached.bill)


def test_a_trimmed_prompt_keeps_only_its_start_in_the_cache():
    messages = [user("Hi"), says("A", **usage(2000, 0))]
    messages += [user("Hi"), says("B", **usage(9000, 0)), user("Hi"), says("C", **usage(3000, 0))]
    start = 2000 - count_tokens("Hi") - FRAMING
    report = audit([messages], cache_price=0, **ROUND_PRICES)
    assert report.cached.bill == pytest.approx((2000 - start) + 7000 + (3000 - start))


def test_writing_to_the_cache_costs_more_where_the_provider_says_so():
    report = audit([logged()], model="claude-sonnet-4-20250514", cache_price=0)
    written = count_tokens("Cancel order 41.") + FRAMING + 200
    assert report.cached.bill == pytest.approx((written * 3.75 + 35 * 15) / 1e6)


def test_short_prompts_are_never_cached():
    report = audit(CONVERSATIONS, cache=True, **PRICES)
    assert report.cached.net_saving == report.net_saving


def test_each_call_is_priced_by_its_own_model():
    messages = [
        user("Hi"),
        says("A", **usage(1e6, 0)),
        says("B", model="gpt-4o-mini", **usage(1e6, 0)),
    ]
    assert audit([openai(messages)]).bill == pytest.approx(2.5 + 0.15)
    assert audit([openai(messages)], model="gpt-4o").bill == pytest.approx(5)


def test_counts():
    ends_on_a_result = turn("cancel_order", "OK", "", arguments={"order": 7})[:-1]
    interrupted = [*CONFIRMED[:-1], user("Well?"), says("Done.")]
    report = audit([*CONVERSATIONS, ends_on_a_result, interrupted, CONFIRMED], **PRICES)
    assert (report.model_calls, report.final_calls) == (12, 4)
    assert (report.rounds, report.parallel_rounds, report.parallel_share) == (6, 1, 1 / 6)
    assert report.answers == {"echo": 0, "reply": 3, "read": 1}
    assert (report.ending_tools[0].name, report.ending_tools[0].final_calls) == ("cancel_order", 2)
    assert sum(tool.share for tool in report.ending_tools) == pytest.approx(report.final_share)


def with_error_flag():
    record = anthropic(CONFIRMED)
    record["messages"][2]["content"][0]["is_error"] = True
    return record


def with_broken_arguments():
    broken = calls(("cancel_order", {}))
    broken["tool_calls"][0]["function"]["arguments"] = '{"order": '
    return [user("Go"), broken, result("OK"), says("Done.")]


@pytest.mark.parametrize(
    ("conversation", "reason"),
    [
        (turn("cancel_order", "Error: no such order", "Sorry."), "a call failed"),
        (with_error_flag(), "a call failed"),
        (with_broken_arguments(), "a tool call is invalid"),
        ([*PARALLEL[:3], PARALLEL[4]], "exactly one result"),
        (turn("write_todos", "OK", "Planned."), "no tool call to answer"),
        (CONFIRMED[3:], "exactly one result"),
    ],
)
def test_a_round_that_the_middleware_would_decline_saves_nothing(conversation, reason):
    report = audit([conversation], **PRICES)
    [(said, count)] = report.unsafe.items()
    assert reason in said
    assert count == report.final_calls == 1
    assert report.net_saving.floor == report.net_saving.estimate == report.net_saving.ceiling < 0
    assert report.break_even_rate is None


def test_an_image_cannot_go_unread_and_is_said_to_be_uncounted():
    report = audit([turn("screenshot", [{"type": "image", "source": {}}], "A cat.")], **PRICES)
    assert (report.unsafe, report.uncounted_blocks) == ({"an output is not all text": 1}, 1)


POEM = "Rain taps the slate roof, seven gulls argue over one crust, and the ferry is late again."


@pytest.mark.parametrize(
    ("tool", "output", "answer", "kind"),
    [
        ("open_file", POEM, f"Here it is: {POEM}", "echo"),
        ("open_file", json.dumps("Où êtes-vous passés"), "Où êtes-vous passés", "echo"),
        ("open_file", POEM, "A short poem about a harbour in the rain.", "read"),
        (
            "open_file",
            "港口下着雨，七只海鸥在争一块面包，渡轮又晚点了。",
            "一首写港口的诗。",
            "read",
        ),
        ("calculator", "12.50", "That makes 12.5 in all, with the tax.", "reply"),
        (
            "get_weather",
            '{"sky": "hazy", "celsius": 21, "wind": 4}',
            "It is hazy, and 21.",
            "reply",
        ),
        ("get_stock", '["bolts", "nuts"]', "Sadly we have no screws.", "read"),
        ("search", "[]", "I found nothing.", "read"),
        ("sendEmail", f"queued as M7: {POEM}", "Your message M7 has left.", "reply"),
        ("get_schedule", POEM, "You are free.", "read"),
        ("annuler_commande", "commande 41 annulée", "Bien, je m'en suis occupé.", "reply"),
    ],
)
def test_the_rule(tool, output, answer, kind):
    assert classify(answer, [tool], [output], words("commande 41")) == kind


def test_what_the_conversation_already_held_is_no_news():
    def answers(**arguments):
        return audit([turn("jot", POEM, "Noted.", arguments=arguments)], **PRICES).answers

    assert answers(text=POEM)["reply"] == answers(text="a poem")["read"] == 1


def configuration(report):
    """Run the verdict's code, as a user who pastes it would."""
    return eval(report.verdict.configuration, {"DirectReturnMiddleware": DirectReturnMiddleware})


def test_an_agent_that_must_read_its_results_is_told_that_it_will_not_pay():
    verdict = audit([COMPARED], **PRICES).verdict
    assert verdict.text.startswith("This will not pay for your agent")
    assert (verdict.pays, verdict.configuration) == (False, None)


def test_a_model_that_calls_in_parallel_gets_the_defaults():
    report = audit([[CONFIRMED[0], *PARALLEL[:5]], CONFIRMED], **PRICES)
    assert report.verdict.configuration == "DirectReturnMiddleware()"
    assert report.verdict.net_saving == report.net_saving.estimate > 0


def test_a_model_that_never_does_gets_the_argument_on_the_tools_that_pay():
    report = audit([CONFIRMED, CONFIRMED, COMPARED], **PRICES)
    assert report.verdict.configuration == (
        'DirectReturnMiddleware(trigger="argument", allow=["cancel_order"])'
    )


def test_an_agent_that_only_shows_things_does_without_replies():
    assert "reply=False" in audit([turn("open_file", POEM, POEM)], **PRICES).verdict.configuration


def test_a_tools_name_stays_a_string_in_the_code_to_paste():
    name = 'a"]), print(1) #\x1b[2J'
    report = audit([turn(name, "OK", "Done.")], **PRICES)
    assert configuration(report)._options.allow == {name}
    assert report.verdict.configuration.isprintable()


def test_records_that_another_repeats_are_counted():
    assert audit([PARALLEL[:4], PARALLEL[:6], CONFIRMED], **PRICES).repeated_conversations == 1
    assert audit([CONFIRMED, CONFIRMED, COMPARED], **PRICES).repeated_conversations == 0


@pytest.mark.parametrize(
    "given",
    [
        CONFIRMED,
        {"messages": CONFIRMED},
        (CONFIRMED,),
        iter([CONFIRMED]),
        [convert_to_messages(CONFIRMED)],
        [[("system", POLICY), *CONFIRMED[1:]]],
    ],
)
def test_the_forms_that_a_notebook_has_at_hand(given):
    assert audit(given, **PRICES) == audit([CONFIRMED], **PRICES)


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ([], PRICES, "no conversation"),
        ("log.jsonl", PRICES, "takes lists of messages"),
        ([CONFIRMED, {"id": 2}], PRICES, "conversation 2: no conversation"),
        ([[user("Hi")]], PRICES, "no conversation has an assistant message"),
        ([[user("Hi"), calls(("return_direct", {}))]], PRICES, "only the signal"),
        ([CONFIRMED], {}, "does not name its model"),
        ([CONFIRMED], {"model": "ours"}, "no price is known for the model 'ours'"),
        ([CONFIRMED], {"input_price": 0, "output_price": 0}, "bill is zero"),
        ([CONFIRMED], {**PRICES, "cache_price": -1}, "cache price"),
        ([CONFIRMED], {**PRICES, "sample": 0}, "`sample` must be"),
    ],
)
def test_wrong_input_names_its_cause(given, options, cause):
    with pytest.raises(ValueError, match=cause):
        audit(given, **options)
