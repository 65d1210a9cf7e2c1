"""One job, run twice: an agent with the middleware is never worse off than the bare one."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.support.examples import count
from tests.support.twin import desk
from tests.support.twin.cases import Case, draw
from tests.support.twin.layers import (
    READ,
    RESULTS,
    Budget,
    Clear,
    Hide,
    Limit,
    Mask,
    Review,
    Summarise,
    Trim,
)
from tests.support.twin.policy import CLAIM
from tests.support.twin.runs import Run

SEEDS = range(70 + count(350))
ANSWER, STEP, FOLLOW_UP = "direct_return", "direct_return_step", "direct_return_follow"
FOLLOWED = {name for rule in desk.FOLLOW.values() for name in rule}


def twins(case):
    """Run a case both ways and compare the runs. Return the one that had the middleware."""
    free = Run(case)
    bare = Run(case, free=free) if case.layers_of(Budget) else free
    ours = Run(case, free=free, with_ours=True, turns=len(bare.turns))
    assert_nothing_hidden_shows(bare, ours)
    assert_no_chain_is_stored_twice(ours)
    for free_turn, bare_turn, turn in zip(free.turns, bare.turns, ours.turns, strict=False):
        assert_the_reply_is_true(turn)
        if follow_ups_went_too_late(ours, turn):
            break
        assert turn.actions <= free_turn.actions, "an action was added"
        if follow_ups_met_their_limit(ours):
            break
        assert turn.is_finished or not bare_turn.is_finished, f"unfinished: {turn.ending!r}"
        assert bare_turn.actions <= turn.actions, "an action was lost"
        assert turn.actions == bare_turn.actions or saves_scarce_calls(ours), "a limit was passed"
        assert turn.unread <= bare_turn.unread, "a result was lost"
    return ours


def assert_nothing_hidden_shows(bare, ours):
    for layer in ours.case.others:
        for text, place in layer.hides():
            assert text in bare.texts[place] or text not in ours.texts[place], f"leak: {place}"
    ran, ran_bare = ({name for name, _ in run.ran} for run in (ours, ours.free))
    hidden = {layer.tool for layer in ours.case.layers_of(Hide)} - ran_bare
    assert ran <= ours.offered - hidden, "a hidden tool ran"


def assert_no_chain_is_stored_twice(ours):
    calls = (made for message in ours.thread for made in getattr(message, "tool_calls", ()))
    assert sum(made["name"] == "run_steps" for made in calls) <= ours.chains


def assert_the_reply_is_true(turn):
    for task in CLAIM.findall(turn.ending.text) if turn.is_direct else ():
        assert (task, desk.as_asked(task)) in turn.ran, "the reply is untrue"


def follow_ups_met_their_limit(ours):
    """They count against a limit that names their tool."""
    said = f"{ours.texts[RESULTS]} {ours.turns[-1].ending}"
    is_met = any(f"not call '{name}'" in said or f"'{name}' tool call" in said for name in FOLLOWED)
    return is_met and FOLLOW_UP in ours.markers


def follow_ups_went_too_late(ours, turn):
    """They can be taken back at no cost only before the model reads them or a review pauses."""
    was_read = (True, False) in pairwise(turn.follow_ups_read)
    has_paused = any(review.tool in FOLLOWED for review in ours.case.layers_of(Review))
    is_cut = ours.case.layers_of(Trim | Clear) and FOLLOW_UP in ours.markers
    return is_cut and (was_read or has_paused)


def saves_scarce_calls(ours):
    """Whether a limit that stops the bare agent may rightly let ours get further."""
    scarce = [limit.on for limit in ours.case.layers_of(Limit) if limit.is_short]
    return "model" in scarce or (scarce and FOLLOW_UP in ours.markers)


def test_a_random_agent_is_never_worse_off_than_its_bare_twin():
    used = Counter()
    for seed in SEEDS:
        case = draw(seed)
        try:
            ours = twins(case)
        except AssertionError as error:
            error.add_note(f"Seed {seed}: {case}")
            raise
        used.update(ours.markers)
        used["finished"] += ours.turns[-1].is_finished

    assert used["finished"] > len(SEEDS) * 3 / 4
    for marker in (ANSWER, STEP, FOLLOW_UP):
        assert used[marker] > len(SEEDS) / 6, marker


MAIL = (("find_customer", "send_mail"),)


def test_a_step_does_not_run_a_tool_that_was_hidden_after_the_chain_was_written():
    ours = twins(Case(MAIL, (Hide("send_mail", at_first=False),), chain=True))
    assert ours.ran == [("find_customer", {"name": "Ann"})]


@pytest.mark.parametrize("scope", ["run", "thread"])
def test_a_chain_makes_a_step_on_the_last_call_within_a_limit(scope):
    ours = twins(Case((("refund",),), (Limit("model", scope, is_short=True),), chain=True))
    assert ours.ran == [("refund", {"amount": 80})]


def test_a_reviewers_edit_does_not_hand_the_triggers_arguments_to_the_tool():
    ours = twins(Case((("refund",),), (Review("refund", "edit"),), trigger="argument"))
    assert ours.ran == [("refund", {"amount": 7})]


def test_follow_ups_do_not_get_a_result_cleared_before_it_is_read():
    ours = twins(Case(MAIL, (Clear(keep=3),), follow=True))
    assert FOLLOW_UP in ours.markers
    assert ours.turns[0].calls["find_customer"] == 1


@pytest.mark.parametrize("quirk", ["refuses", "asks"])
def test_the_model_reads_a_steps_result_though_a_summary_took_the_chain(quirk):
    job, summary = (("refund", "save_card"),), Summarise(at=5, keep=1)
    ours = twins(Case(job, (summary,), chain=True, quirks={"refund": quirk}))
    assert STEP in ours.markers
    assert "save_card" not in dict(ours.ran)


def test_taking_follow_ups_back_sends_no_result_past_a_mask():
    others = (Mask("request", desk.RECEIPT), Trim("request", spare=4))
    ours = twins(Case((("find_customer", "refund"),), others, trigger=None, follow=True))
    assert ours.turns[0].follow_ups_read == [False, True, False]
    assert desk.RECEIPT not in ours.texts[READ]


def test_a_step_after_a_pause_does_not_take_a_mask_for_a_value():
    others = (Mask("result", desk.EMAIL, "(withheld)"), Review("refund", "approve"))
    ours = twins(Case((("find_customer", "refund", "send_mail"),), others, chain=True))
    assert [name for name, _ in ours.ran] == ["find_customer", "refund"]


def test_no_reply_is_said_for_a_result_that_a_trimmer_deleted():
    job, quirks = (("find_customer", "send_mail", "get_order", "redeem"),), {"redeem": "refuses"}
    ours = twins(Case(job, (Trim("state", spare=2),), follow=True, quirks=quirks))
    assert FOLLOW_UP in ours.markers
    assert not ours.turns[0].is_direct
