"""A call needs no check if its form equals one that was called done, apart from free places."""

import asyncio
import gc
import itertools
import pickle
import types

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call
from tests.core.checks.desk import done
from tests.support.agents import THREAD, build, echo, reply, says


def is_remembered(desk, output, args=None, **fields):
    """Play a call that its checker would refuse, so that it passes only from memory."""
    ending = desk.hide(output, "no", args, **fields)
    assert (ending, desk.was_checked) in [("remembered", False), ("failed", True)]
    return ending == "remembered"


def teach(desk, outputs, *incidental, args=None):
    for output in outputs:
        assert desk.hide(output, done(*incidental), args) in ("checked", "remembered")


def test_four_bookings_are_checked_checked_remembered_and_caught(desk):
    def book(room, got, number):
        verdict = done("id") if room == got else "no"
        return desk.hide({"id": f"B{number}", "room": got}, verdict, {"room": room})

    endings = [book(4, 4, 101), book(5, 5, 102), book(6, 6, 103), book(4, 7, 104)]
    assert endings == ["checked", "checked", "remembered", "failed"]


@pytest.mark.parametrize(
    ("template", "first", "second", "is_echo"),
    [
        ("Paid {} euros.", (5, "5"), (80, "80"), True),
        ("Paid {} euros.", (5, "5"), (1200, "1,200.00"), True),
        ("Paid {} euros.", (5, "5"), (12.5, "12.50"), True),
        ("Paid {} euros.", (5, "5"), (80, "8"), False),
        ("Paid {} euros.", (5, "5"), (80, "800"), False),
        ("Paid {} euros.", (5, "5"), (80, "-80"), False),
        ("Paid {} euros.", (5, "5"), (80, "80.5"), False),
        ("Paid {} euros.", (5, "5"), (80, "5"), False),
        ("Sent to {} today.", ("Ann", "Ann"), ("Bob  Lee", "BOB LEE"), True),
        ("Sent to {} today.", ("Ann", "Ann"), ("Bob", "Bobby"), False),
        ("Sent to {} today.", ("Ann", "Ann"), ("Zoé", "Zoe"), False),
        ("Sent to {} today.", ("Ann", "Ann"), ("Bob", "Ann"), False),
        ("Moved to {} now.", ("10001", "10001"), ("02139", "02139"), True),
        ("Moved to {} now.", ("10001", "10001"), ("02139", "2139"), False),
        ("Set for {} now.", ("2027-01-15",) * 2, ("2027-03-04", "March 4, 2027"), True),
        ("Set for {} now.", ("2027-01-15",) * 2, ("2027-03-04", "April 3, 2027"), False),
        (
            "At {} now.",
            ("2027-01-15 09:00",) * 2,
            ("2027-03-04 10:30", "2027-03-04T10:30:00"),
            True,
        ),
    ],
)
def test_an_echo_of_an_argument_is_masked(sync_desk, template, first, second, is_echo):
    teach(sync_desk, [template.format(first[1])], args={"value": first[0]})
    assert is_remembered(sync_desk, template.format(second[1]), {"value": second[0]}) == is_echo


@pytest.mark.parametrize(
    ("first", "second", "is_echo"),
    [
        ((5, 5), (80, 80.0), True),
        ((5, "5.00"), (80, "80.00"), True),
        ((5, 5), (10**18 + 1, 10**18), False),
        ((5, 5), (1, True), False),
        (("10001", 10001), ("02139", 2139), False),
        (("1.5", 1.5), ("1.10", 1.1), False),
        ((["a", "b"], ["a", "b"]), (["c", "d"], ["d", "c"]), False),
        (("Ann", "Ann"), ("", ""), False),
        ((True, True), (False, True), False),
    ],
)
def test_so_it_is_in_a_field(sync_desk, first, second, is_echo):
    teach(sync_desk, [{"saved": first[1]}], args={"value": first[0]})
    assert is_remembered(sync_desk, {"saved": second[1]}, {"value": second[0]}) == is_echo


def test_two_echoes_may_not_change_places(desk):
    teach(desk, [{"from": "Ann", "to": "Bob"}], args={"from": "Ann", "to": "Bob"})
    assert is_remembered(desk, {"from": "Cy", "to": "Di"}, {"from": "Cy", "to": "Di"})
    assert not is_remembered(desk, {"from": "Di", "to": "Cy"}, {"from": "Cy", "to": "Di"})


def test_an_argument_that_is_not_echoed_is_part_of_the_form(desk):
    teach(desk, ["Mail sent."], args={"body": "Hi"})
    assert is_remembered(desk, "Mail sent.", {"body": "Hi"})
    assert not is_remembered(desk, "Mail sent.", {"body": "Bye"})
    assert not is_remembered(desk, "Mail sent.", {"body": "Hi", "cc": "Bob"})
    assert not is_remembered(desk, "Mail sent.", {})


def test_such_an_argument_can_become_free(desk):
    for body in ("Hi", "Bye"):
        teach(desk, ["Mail sent."], "args.body", args={"body": body, "when": "now"})
    assert is_remembered(desk, "Mail sent.", {"body": "Any words", "when": "now"})
    assert not is_remembered(desk, "Mail sent.", {"body": "", "when": "now"})
    assert not is_remembered(desk, "Mail sent.", {"body": "Hi", "when": "later"})


def test_lookup_is_never_remembered(desk):
    for _ in range(3):
        assert desk.hide({"eur": 120}, "lookup", text="{{1.eur}} euros") == "checked"


@pytest.mark.parametrize("output", [1, "42", [1, 2], "3/3"], ids=repr)
def test_nor_is_a_result_with_no_word_in_it(desk, output):
    teach(desk, [output] * 2)
    assert not is_remembered(desk, output)


def ticket(number, **fields):
    return {"id": number, "queue": "billing", **fields}


@pytest.mark.parametrize(
    ("checks", "is_free"),
    [
        ([(11, ["id"]), (12, ["id"])], True),
        ([(11, ["id"])], False),
        ([(11, ["id"]), (11, ["id"])], False),
        ([(11, ["id"]), (12, [])], False),
        ([(11, []), (12, ["id"])], False),
        ([(11, ["queue"]), (12, ["queue"])], False),
    ],
)
def test_a_place_is_free_once_two_checks_called_it_incidental_and_it_differed(
    desk, checks, is_free
):
    for number, incidental in checks:
        teach(desk, [ticket(number)], *incidental)
    assert is_remembered(desk, ticket(13)) == is_free


def test_a_no_frees_nothing(desk):
    teach(desk, [ticket(11)], "id")
    assert desk.hide(ticket(12), {"verdict": "no", "incidental": ["id"]}) == "failed"
    assert not is_remembered(desk, ticket(13))


@pytest.mark.parametrize("path", ["meta", "meta.id"])
def test_a_path_names_a_place_in_json(desk, path):
    teach(desk, [{"left": 5, "meta": {"id": n}} for n in (11, 12)], path)
    assert is_remembered(desk, {"left": 5, "meta": {"id": 13}})
    assert not is_remembered(desk, {"left": 6, "meta": {"id": 13}})


def test_a_quote_names_a_token_in_text(desk):
    for token in ("T-11", "T-12"):
        teach(desk, [f"Opened {token} with 2 files."], token)
    assert is_remembered(desk, "Opened T-13 with 2 files.")
    for other in ("Opened T-13 with 1 files.", "Opened nothing with 2 files."):
        assert not is_remembered(desk, other)


@pytest.mark.parametrize(
    ("taught", "other"),
    [
        ([ticket(11, note="sent"), ticket(12, note="posted")], ticket(13, note="bounced")),
        ([ticket(11, live=True), ticket(12, live=True)], ticket(13, live=False)),
        ([ticket("a11"), ticket("a12")], ticket("pending")),
        (
            [ticket(11, note="job 1 ran"), ticket(12, note="job 2 ran")],
            ticket(13, note="job 3 hung"),
        ),
        ([ticket("ord-11"), ticket("ord-12")], ticket("draft-13")),
        (["Job 11 is sent.", "Job 12 is posted."], "Job 13 is bounced."),
    ],
)
def test_no_word_is_ever_free_though_a_checker_calls_everything_incidental(desk, taught, other):
    for output in taught:
        teach(desk, [output], *(output if isinstance(output, dict) else [output, *output.split()]))
    assert not is_remembered(desk, other)


def test_a_field_that_is_named_like_an_argument_is_never_free(desk):
    for got in (11, 12):
        teach(desk, [{"booked": "yes", "room": got}], "room", "args.room", args={"room": "any"})
    assert not is_remembered(desk, {"booked": "yes", "room": 13}, {"room": "any"})


@pytest.mark.parametrize(
    "other",
    [
        ticket(13, fee=3, note="later"),
        ticket(13, fee=3, note=None),
        ticket(13),
        *(ticket(13, fee=fee) for fee in (0, 0.0, -3, None, "", [], "3 or so")),
        ticket(0, fee=3),
        [ticket(13, fee=3)],
    ],
    ids=str,
)
def test_a_new_or_missing_field_a_zero_an_empty_value_and_a_new_sign_never_match(sync_desk, other):
    teach(sync_desk, [ticket(11, fee=1), ticket(12, fee=2)], "id", "fee", "note")
    assert is_remembered(sync_desk, ticket(13, fee=3))
    assert not is_remembered(sync_desk, other)


@pytest.mark.parametrize(("confirmed", "later"), [(0, 0), (-1, -7)])
def test_unless_one_was_confirmed_there(desk, confirmed, later):
    teach(desk, [ticket(11, fee=1), ticket(12, fee=2), ticket(13, fee=confirmed)], "id", "fee")
    assert is_remembered(desk, ticket(14, fee=later))
    assert not is_remembered(desk, ticket(0, fee=later))


def event(zone):
    return {"start": {"at": "09:00", "timeZone": zone}}


# For each kind: a call's arguments and its result, given a number, and then the quiet failure.
QUIET_FAILURES = {
    "a list is dropped": (
        lambda n: ({"tags": [f"tag{n}"]}, {"id": n, "tags": [f"tag{n}"]}),
        ({"tags": ["urgent"]}, {"id": 99, "tags": []}),
    ),
    "an item is dropped": (
        lambda n: ({"to": [f"user{n}"]}, {"id": n, "to": [f"user{n}"]}),
        ({"to": ["ann", "bob"]}, {"id": 99, "to": ["ann"]}),
    ),
    "a nested value differs": (
        lambda n: (event("UTC"), {"id": n, **event("UTC")}),
        (event("Asia/Tokyo"), {"id": 99, **event("UTC")}),
    ),
    "a flag differs": (
        lambda n: ({"notify": True}, {"id": n, "notify": True}),
        ({"notify": False}, {"id": 99, "notify": True}),
    ),
    "a zero is left out": (
        lambda n: ({"credit": n * 7}, {"id": n, "name": "Ann", "credit": n * 7}),
        ({"credit": 0}, {"id": 99, "name": "Ann"}),
    ),
    "a substitute": (
        lambda n: ({"room": n}, f"Booked room {n} for you."),
        ({"room": 4}, "Booked room 7 for you."),
    ),
    "a substitute that was once asked for": (
        lambda n: ({"room": n}, f"Booked room {n} for you."),
        ({"room": 11}, "Booked room 12 for you."),
    ),
    "an amount is capped": (
        lambda n: ({"amount": n * 7}, {"id": n, "paid": n * 7}),
        ({"amount": 500}, {"id": 99, "paid": 50}),
    ),
    "nothing new was made": (
        lambda n: ({}, f"Created ticket T-{n}."),
        ({}, "Linked to existing ticket T-88."),
    ),
    "a catch": (
        lambda n: ({}, "Access granted."),
        ({}, "Access granted. It expires tomorrow."),
    ),
    "a catch in a field": (
        lambda n: ({}, {"id": n, "access": "granted", "days": 365}),
        ({}, {"id": 99, "access": "granted", "days": 1}),
    ),
}


@pytest.mark.parametrize(("success", "failure"), QUIET_FAILURES.values(), ids=QUIET_FAILURES)
def test_a_quiet_failure_is_checked_after_many_remembered_successes(desk, success, failure):
    for number in range(11, 16):
        args, output = success(number)
        ending = desk.hide(output, done("id", f"T-{number}"), args)
    assert ending == "remembered"
    assert not is_remembered(desk, failure[1], failure[0])


def test_a_remembered_form_does_not_vouch_for_a_reply_about_a_free_place(desk):
    def order(number, days):
        return {"id": number, "state": "shipped", "days": days}

    teach(desk, [order(11, 1), order(12, 1)], "id")
    assert desk.hide(order(13, 9), "no", text="Order {{1.id}} comes tomorrow.") == "failed"


def test_memory_is_kept_by_instance_name_and_description(desk_with):
    desk = desk_with()
    teach(desk, ["Mail sent."])
    assert is_remembered(desk, "Mail sent.")
    assert not is_remembered(desk, "Mail sent.", name="other")
    assert not is_remembered(desk, "Mail sent.", description="Delete a mail.")
    assert not is_remembered(desk_with(), "Mail sent.")


def test_it_is_stored_in_no_thread_and_no_copy(run, desk):
    saver, step = InMemorySaver(), [says("Mail sent."), reply("Done.")]
    for _ in range(2):
        agent, model = build(step, checkpointer=saver)
        run(agent, "Go", THREAD)
        assert len(model.checks) == 1

    teach(desk, ["Mail sent."])
    desk.middleware = pickle.loads(pickle.dumps(desk.middleware))
    assert not is_remembered(desk, "Mail sent.")


def held_by(middleware):
    """Every object that an instance holds, short of code."""
    found, waiting = {}, [middleware]
    while waiting:
        each = waiting.pop()
        is_code = isinstance(each, type | types.ModuleType | types.FunctionType)
        if not is_code and id(each) not in found:
            found[id(each)] = each
            waiting += gc.get_referents(each)
    return found.values()


def test_it_holds_no_text(desk):
    for number in (11, 12):
        output = {"id": f"hunter2-{number}", "hunter2": "Sent to hunter2"}
        teach(desk, [output], "id", "args.body", args={"body": f"hunter2 {number}"})
    desk.show({"hunter2": "hunter2"}, system="Be kind to hunter2.")
    texts = [repr(each) for each in held_by(desk.middleware) if isinstance(each, str | bytes)]
    assert texts
    assert [text for text in texts if "hunter2" in text] == []


def test_it_is_bounded_and_keeps_what_is_in_use(sync_desk):
    def fill(batch):
        """Teach 60 new forms of 190 incidental values each, and measure the instance."""
        step = [call("act", name=f"{batch}{number}") for number in range(60)]
        model = ScriptedChatModel(
            [[*step, reply("Done.")]], verdicts=lambda made, _: done(made["args"]["name"])
        )
        agent = create_agent(model, [wide], middleware=[sync_desk.middleware])
        assert is_direct_return(agent.invoke({"messages": "Go"})["messages"][-1])
        assert is_remembered(sync_desk, "Mail sent.")
        return len(held_by(sync_desk.middleware))

    wide = tool("act", description="Act.")(lambda name: {name: list(range(1, 190))})
    teach(sync_desk, ["Mail sent."])
    _, full, later = map(fill, ["first", "second", "third"])
    assert later < full * 1.1


def test_many_threads_share_it_and_no_failure_passes():
    def book(messages):
        is_question = messages[-1].type == "human"
        return [call("echo", output=messages[-1].text), reply("Done.")] if is_question else "No."

    def verdict(made, text):
        return done("args.output") if text.endswith("booked") else "no"

    def echoes_nothing(output):
        return "Room booked" if int(output) % 3 else "Room taken"

    act = echo.model_copy(update={"func": echoes_nothing})
    model = ScriptedChatModel(itertools.repeat(book), verdicts=verdict)
    agent = create_agent(model, [act], middleware=[DirectReturnMiddleware()])
    inputs = [{"messages": str(number)} for number in range(30)]

    async def both():
        return await asyncio.gather(asyncio.to_thread(agent.batch, inputs), agent.abatch(inputs))

    for states in asyncio.run(both()):
        returned = [is_direct_return(state["messages"][-1]) for state in states]
        assert returned == [bool(number % 3) for number in range(30)]
    checks = len(model.checks)
    assert is_direct_return(agent.invoke({"messages": "100"})["messages"][-1])
    assert len(model.checks) == checks
