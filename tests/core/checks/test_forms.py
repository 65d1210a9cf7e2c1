"""What memory may pass after some checks, and what must be checked however many came before."""

import json

import pytest

from benchmarks._labelled import Player

REMEMBERED, CHECKED = "remembered", "checked"


def case(args, result, *incidental):
    text = result if isinstance(result, str) else json.dumps(result)
    described = {"tool": "act", "description": "Act.", "args": args, "result": text}
    return described | {"verdict": "done", "incidental": list(incidental)}


def how_it_goes(*cases):
    """Play successes through one agent, and say how the last one was confirmed."""
    player = Player(cases)
    outcomes = [player.play(made) for made in cases]
    assert all(outcome.is_direct for outcome in outcomes)
    return CHECKED if outcomes[-1].check else REMEMBERED


def booked(room, id_, *incidental, **fields):
    return case({"room": room}, {"id": id_, "room": room, "state": "booked"} | fields, *incidental)


BOOKINGS = [booked(4, "B-17", "id"), booked(5, "B-23", "id")]


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        (BOOKINGS, REMEMBERED),
        (BOOKINGS[:1], CHECKED),
        ([booked(4, "B-17", "id"), booked(5, "B-17", "id")], CHECKED),
        ([booked(4, "B-17", "id"), booked(5, "B-23")], CHECKED),
        ([booked(4, "B-17", "$."), booked(5, "B-23", "$.")], CHECKED),
    ],
)
def test_a_place_is_free_once_two_checks_named_it_and_it_differed(earlier, expected):
    assert how_it_goes(*earlier, booked(6, "B-99")) == expected


@pytest.mark.parametrize(
    "last",
    [
        booked(6, "B-0"),
        booked(6, "B-\u0660"),
        booked(6, ""),
        booked(6, None),
        booked(6, "DUPLICATE-17"),
        booked(6, "B-error404"),
        booked(6, "B-404NotFound"),
        booked(6, "B-99", state="waiting"),
        booked(6, "B-99", note=None),
        booked(0, "B-99"),
        booked(-6, "B-99"),
        booked(6, "B-99") | {"args": {"room": 7}},
        booked(6, "B-99") | {"args": {"room": 6, "projector": True}},
        booked(6, "B-99") | {"args": {"room": 6, "host": None}},
    ],
    ids=lambda last: f"{last['args']} {last['result']}",
)
def test_a_new_word_field_argument_or_sign_is_checked(last):
    assert how_it_goes(*BOOKINGS, last) == CHECKED


def test_a_zero_passes_once_it_was_confirmed_there():
    assert how_it_goes(*BOOKINGS, booked(0, "B-31", "id"), booked(0, "B-99")) == REMEMBERED


def test_a_zero_in_another_script_is_a_zero():
    earlier = [case({}, {"left": digit}, "left") for digit in "\u0663\u0664"]
    assert how_it_goes(*earlier, case({}, {"left": "\u0665"})) == REMEMBERED
    assert how_it_goes(*earlier, case({}, {"left": "\u0660"})) == CHECKED


def test_a_form_that_was_confirmed_before_its_id_was_free_passes_too():
    earlier = [booked(4, "B-17", "id", floor=1), booked(5, "B-23", "id", floor=2)]
    assert how_it_goes(*earlier, booked(6, "B-99", floor=1)) == REMEMBERED
    assert how_it_goes(*earlier, booked(6, "B-99", floor=3)) == CHECKED


def test_a_named_place_that_never_differed_holds_its_value():
    earlier = [booked(n, f"B-{n}1", "id", "site", site=12) for n in (4, 5)]
    assert how_it_goes(*earlier, booked(6, "B-99", site=12)) == REMEMBERED
    assert how_it_goes(*earlier, booked(6, "B-99", site=13)) == CHECKED


def test_many_confirmed_values_of_one_form_are_all_kept():
    earlier = [booked(400, f"B-{n}", "id", floor=n) for n in range(1, 21)]
    assert how_it_goes(*earlier, booked(6, "B-99", floor=1)) == REMEMBERED


@pytest.mark.parametrize("field", ["status", "code", "amount", "paid_amount"])
def test_a_state_or_a_field_named_like_an_argument_is_never_free(field):
    calls = [case({"amount": 5}, {"of": 5, field: n}, field) for n in (200, 201, 204)]
    assert how_it_goes(*calls) == CHECKED


@pytest.mark.parametrize(
    "path", ["rows", "rows.id", "rows[].id", "rows[*].id", "rows.*.id", "$.rows[0].id", "rows.0.id"]
)
def test_a_path_may_be_spelt_in_any_usual_way(path):
    calls = [case({}, {"rows": [{"id": n}]}, path) for n in (71, 72, 73)]
    assert how_it_goes(*calls) == REMEMBERED


def test_a_position_in_a_path_is_no_quote_of_a_count():
    earlier = [case({}, {"saved": n}, f"rows[{n}].id") for n in (1, 2)]
    assert how_it_goes(*earlier, case({}, {"saved": 9})) == CHECKED


def test_a_quoted_time_frees_no_other_date_of_that_day():
    def granted(start, day):
        logged = f"{day}T09:15:42Z"
        return case({}, f"Access starts on {start}. Logged {logged}.", logged)

    earlier = [granted(day, day) for day in ("2027-01-04", "2027-01-05")]
    assert how_it_goes(*earlier, granted("2027-09-01", "2027-01-05")) == CHECKED


def test_a_quoted_id_may_stand_twice():
    calls = [case({}, f"Opened T-{n}. Quote T-{n} to us.", f"T-{n}") for n in (17, 23, 99)]
    assert how_it_goes(*calls) == REMEMBERED


def test_an_id_in_one_sentence_frees_no_number_in_another():
    earlier = [case({}, "Saved as 17.", "17"), case({}, "Saved with code 200.", "200")]
    assert how_it_goes(*earlier, case({}, "Saved with code 507.")) == CHECKED


def test_an_argument_that_is_not_echoed_must_be_the_same_or_free():
    def sent(*incidental):
        return [case({"body": body}, "Sent to all.", *incidental) for body in ("Hi", "Yo", "Bye")]

    assert how_it_goes(*sent()) == CHECKED
    assert how_it_goes(*sent("args.body")) == REMEMBERED


def moved(old, new, said=None):
    return case({"old": old, "new": new}, "Moved {} to {}.".format(*said or (old, new)))


def test_an_echo_is_known_by_its_argument_whichever_is_longer():
    assert how_it_goes(moved("a.txt", "archive.txt"), moved("minutes.md", "m.md")) == REMEMBERED
    assert how_it_goes(moved("a.txt", "b.txt"), moved("c.md", "d.md", ("d.md", "c.md"))) == CHECKED


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((12, "12"), (1200.5, "1,200.50"), REMEMBERED),
        (("Oak Room", "oak  room"), ("Elm", "ELM"), REMEMBERED),
        (("2027-03-24", "March 24, 2027"), ("2027-05-02", "2 May 2027"), REMEMBERED),
        (("2027-03-24", "24.03.2027"), ("2027-05-02", "02.05.2027"), REMEMBERED),
        (("2027-03-24", "24/03/2027"), ("2027-05-02", "02/05/2027"), REMEMBERED),
        (("2027-03-24", "24/03/2027"), ("2027-05-02", "05/02/2027"), CHECKED),
        (("2027-03-03", "03/03/2027"), ("2027-05-02", "05/02/2027"), CHECKED),
        (("10001", "10001"), ("02139", "2139"), CHECKED),
        ((12, "12"), (5, "-5"), CHECKED),
        (("Oak", "Oak"), ("Elm", "Elmwood"), CHECKED),
    ],
)
def test_what_counts_as_an_echo(first, second, expected):
    calls = [case({"value": value}, f"Set to {said} now.") for value, said in (first, second)]
    assert how_it_goes(*calls) == expected


def test_a_result_with_no_word_is_never_remembered():
    assert how_it_goes(*[case({}, "1")] * 3) == CHECKED


def test_a_list_that_is_echoed_whole_may_have_any_length():
    calls = [case({"cells": [n] * size}, {"wrote": [n] * size}) for n, size in ((1, 3), (2, 9))]
    assert how_it_goes(*calls) == REMEMBERED


@pytest.mark.parametrize("id_", ["0", "0.0", "NaN", '"false"', "null", '""'])
def test_an_id_that_holds_nothing_is_not_plain(id_):
    assert how_it_goes(case({}, f'{{"ok": true, "id": {id_}}}')) == CHECKED


@pytest.mark.parametrize("silence", ["null", ""])
@pytest.mark.parametrize("usual", ["7845003867", '{"name": "Ana"}', '{"id": "M3"}', "true"])
def test_silence_from_a_tool_that_usually_says_more_is_checked(usual, silence):
    assert how_it_goes(case({}, usual), case({}, silence)) == CHECKED


@pytest.mark.parametrize("results", [("null", "null"), ('{"id": "M3"}', '{"id": "K9"}')])
def test_silence_passes_with_any_arguments_once_its_like_was_confirmed(results):
    first, second = (case({"to": to}, text) for to, text in zip("ab", results, strict=True))
    assert how_it_goes(first, second) == REMEMBERED


@pytest.mark.parametrize(
    ("written", "same", "other"),
    [
        ("TX{}9B2", "TX79B2", "Needs2FA"),
        ("A{}K9Q2", "B7Z1P5", "3DSRequired"),
        ("SM{}a4f", "SM7b1c", "ERR404"),
        (
            "https://y.test/v2/orders/{}4",
            "https://y.test/v2/orders/9",
            "https://y.test/v2/orders/0",
        ),
        ("2026-00{}4", "2026-0100", "2026-0000"),
    ],
)
def test_a_free_token_keeps_its_shape(written, same, other):
    earlier = [case({}, {"ref": written.format(n)}, "ref") for n in (1, 2)]
    assert how_it_goes(*earlier, case({}, {"ref": same})) == REMEMBERED
    assert how_it_goes(*earlier, case({}, {"ref": other})) == CHECKED


def test_free_places_that_were_equal_must_be_equal_again():
    earlier = [case({}, f"Filed T-{n}, tracked under T-{n}.", f"T-{n}") for n in (18, 28)]
    assert how_it_goes(*earlier, case({}, "Filed T-98, tracked under T-98.")) == REMEMBERED
    assert how_it_goes(*earlier, case({}, "Filed T-98, tracked under T-12.")) == CHECKED


@pytest.mark.parametrize(
    ("first", "second", "same", "other"),
    [(["a", "b"], ["c", "d"], ["e", "f"], ["e", "f", "g"]), ("Hi", "Bye", "Thanks", " ")],
)
def test_a_free_argument_is_checked_when_it_has_more_items_or_is_blank(first, second, same, other):
    earlier = [case({"what": what}, "Both were sent.", "args.what") for what in (first, second)]
    assert how_it_goes(*earlier, case({"what": same}, "Both were sent.")) == REMEMBERED
    assert how_it_goes(*earlier, case({"what": other}, "Both were sent.")) == CHECKED
