"""A hidden result must be readable, and must agree with the call that it answers."""

import numpy as np
import pandas as pd
import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, SecretStr

from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, build, direct_answer, giving, reply, went_to_model


class Refund:
    """It prints as an ORM's row does."""


class Account(BaseModel):
    id: int
    api_key: SecretStr


def after(name, arguments, output, step=None):
    schema = {"type": "object", "properties": {key: {} for key in arguments}}
    tool = StructuredTool(name=name, description="A.", args_schema=schema, func=lambda **_: output)
    made = call(name) | {"args": arguments}
    return build([made, step or reply("Done.")], tools=[tool])[0].invoke({"messages": "Go"})


def is_confirmed(name, arguments, output):
    state = after(name, arguments, output)
    if went_to_model(state):
        assert state["messages"][-1].response_metadata["direct_return_declined"] == {
            "reason": "failed",
            "tool": name,
        }
        return False
    return direct_answer(state) == "Done."


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"cabin": "economy"}, {"id": "K7", "cabin": "basic_economy"}),
        ({"seats": 4}, {"booking": {"id": "K7", "seats": 2}}),
        ({"temperature": 30}, {"ok": True, "data": {"temperature": 28}}),
        ({"cabin_class": "first"}, {"cabinClass": "second"}),
        ({"new_date": "2031-04-02"}, {"date": "2031-04-03"}),
        ({"time": "7pm"}, {"time": "07:00"}),
        ({"start": "2031-04-02T09:00+02:00"}, {"start": "2031-04-02T09:00Z"}),
        ({"weight": "5 kg"}, {"weight": "5 lb"}),
        ({"public": False}, {"id": 4, "public": True}),
        ({"assignee": "ann"}, {"id": 4, "assignee": None}),
        ({"cabin": "economy"}, "id='K7' cabin='business'"),
        ({"time": "19:00"}, "Table for 4 confirmed for 21:15."),
        ({"people": ["ann", "bob"]}, {"invited": ["ann"]}),
    ],
)
def test_a_field_that_differs_from_its_argument_goes_to_the_model(arguments, output):
    assert is_confirmed("act", {}, output)
    assert not is_confirmed("act", arguments, output)


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"cabin": "Basic Economy"}, {"cabin": "basic_economy"}),
        ({"amount": 1200.5}, {"amount": "$1,200.50"}),
        ({"time": "7pm"}, {"time": "19:00"}),
        ({"day": "April 2, 2031"}, {"day": "2031-04-02T00:00:00Z"}),
        ({"start": "2031-04-02T11:00+02:00"}, {"start": "2031-04-02T09:00Z"}),
        ({"to": "+1 415 555 0100"}, {"to": "+14155550100"}),
        ({"time": "19:00"}, "Booked from 7 PM to 9 PM."),
        ({"people": ["ann", "bob"]}, {"invited": ["bob", "ann"]}),
        ({"cabin": None}, {"cabin": "economy"}),
        ({"message": "Hello"}, {"message": "Sent."}),
        ({"origin": "OSL"}, {"id": 4, "legs": [{"origin": "OSL"}, {"origin": "BGO"}]}),
        ({"name": "Sprint"}, {"id": 4, "owner": {"name": "Ann"}}),
    ],
)
def test_another_spelling_or_another_things_field_is_no_difference(arguments, output):
    assert is_confirmed("act", arguments, output)


def test_a_difference_that_the_user_sees_is_not_hidden():
    def said(step):
        return after("book", {"cabin": "first"}, {"id": "K7", "cabin": "second"}, step)

    assert direct_answer(said(reply("You are in {{1.cabin}}."))) == "You are in second."
    assert "second" in direct_answer(said(SIGNAL))
    assert went_to_model(said(reply("Booked, {{1.id}}.")))


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"subject": "Your payment was declined"}, "Sent: Your payment was declined"),
        ({"status": "pending"}, {"id": 4, "status": "pending"}),
        ({"status": "cancelled"}, "Order 5 changed to cancelled."),
        ({"text": "Can you come?"}, {"ok": True, "message": "Can you come?"}),
        ({"text": "Printer is not working"}, "Note saved: Printer is not working"),
        ({"enabled": False}, {"flag": "beta", "enabled": False}),
    ],
)
def test_what_only_repeats_the_call_is_no_failure(arguments, output):
    assert is_confirmed("update", arguments, output)
    assert not is_confirmed("update", {}, output)


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"subject": "Payment declined"}, 'Could not send "Payment declined".'),
        ({"query": "failed"}, {"status": "failed"}),
        ({"label": "error"}, "Error: no such label"),
    ],
)
def test_an_argument_does_not_excuse_the_tools_own_words(arguments, output):
    assert not is_confirmed("update", arguments, output)


@pytest.mark.parametrize(
    "output",
    [
        Refund(),
        [Refund()],
        {"refund": Refund()},
        (row for row in ()),
        "<Refund: Refund object (4)>",
        "[object Object]",
        '{"id": 4, "status": "succ',
        {"success": np.False_},
        {"updated": np.int64(0)},
        {"updated": pd.Series([False]).sum()},
        np.False_,
        0,
    ],
    ids=lambda output: type(output).__name__,
)
def test_what_cannot_be_read_or_counts_nothing_goes_to_the_model(output):
    assert not is_confirmed("delete_rows", {}, output)


@pytest.mark.parametrize(
    "output",
    [
        {"success": np.True_, "deleted": np.int64(3), "at": pd.Timestamp("2031-04-02")},
        Account(id=4, api_key="hunter2"),
        3,
    ],
)
def test_scalars_and_a_record_with_a_secret_can_be_read(output):
    assert is_confirmed("delete_rows", {}, output)


def test_zero_is_an_answer_to_a_lookup():
    assert is_confirmed("count_rows", {}, 0)


@pytest.mark.parametrize(("status", "is_said"), [("failed", False), ("succeeded", True)])
def test_structured_content_is_judged_beside_the_text(run, status, is_said):
    output = ("Handled.", {"structured_content": {"status": status}})
    tool = giving(output, response_format="content_and_artifact")
    for step in (reply("Done."), SIGNAL):
        assert went_to_model(run(build([call("act"), step], tools=[tool])[0])) != is_said


NOT_DONE = {
    "no word of success": [
        *("La tarjeta ha caducado.", "Die Datei ist zu groß.", "Kortti on vanhentunut."),
        *("Walang sapat na pondo.", "该座位已售出", "الرصيد منخفض"),
    ],
    "a part": [
        *("Solo se guardaron 3 de los 5 contactos.", "Сохранено 3 из 5.", "5건 중 3건 전송 완료"),
        "Se enviaron 8 correos; 2 rebotaron.",
    ],
    "taken back": [
        *("Reserva creada en lista de espera.", "Bestellung gespeichert. Zahlung offen."),
        *("Votre demande a été enregistrée et sera traitée.", "已保存为草稿", "验证码已发送"),
    ],
    "a record": [
        *({"상태": "보류", "주문번호": "A1"}, {"enviados": 3, "fallidos": 2}, {"gesendet": False}),
        {"success": True, "message": "Pago en proceso"},
    ],
    "the user must act": [
        "Sign in to your calendar to continue: https://example.org/a",
        "Open the app and approve the payment.",
        "A verification code was sent to your phone.",
        "Password:",
        {"redirect_url": "https://example.org/a"},
    ],
    "something else was done": [
        "Thermostat set to 28 °C (maximum).",
        "Booked for 21:30, the closest slot we had.",
        "Saved offline.",
    ],
    "nothing was done": [
        "Finished. Sent to 0 readers.",
        {"data": {"createOrder": None}},
        "Step 1 ok\nKilled",
    ],
}
DONE = {
    "not English": [
        *("Se guardaron los 5 contactos.", "Tu pedido ha sido confirmado. Gracias por tu compra."),
        *("Le fichier a bien été supprimé.", "Der Termin wurde auf den 5. März verschoben."),
        *("Заказ №123 успешно оформлен.", "予約が完了しました。予約番号は A123 です。"),
        *({"상태": "완료", "주문번호": "A1"}, {"estado": "confirmado", "personas": 2}),
    ],
    "a foreign name": [
        *("Booked a table at Le Café de la Gare.", {"Le Petit Café": 60}, {"LAS": "Las Vegas"}),
    ],
    "a count of no failures": [
        *("failed=0 skipped=0", "0 charts failed", "0 erreur", "导入完成，失败 0 条。"),
        "Importación completada: 20 filas, 0 errores.",
    ],
    "a flag that is not the act's": [
        {"id": 4, "name": "Ann", "archived": False},
        {"id": 4, "title": "Buy milk", "completed": False},
    ],
}


def by_kind(table):
    cases = [pytest.param(o, id=f"{k}-{n}") for k in table for n, o in enumerate(table[k])]
    return pytest.mark.parametrize("output", cases)


@by_kind(NOT_DONE)
def test_doubt_goes_to_the_model(output):
    assert not is_confirmed("act", {}, output)


@by_kind(DONE)
def test_a_plain_success_is_confirmed(output):
    assert is_confirmed("act", {}, output)


@pytest.mark.parametrize(
    ("output", "its_job", "another"),
    [
        ({"status": "draft"}, "create_draft", "send_draft"),
        ("Your account is locked.", "lock_account", "lock_door"),
        ("Payment cancelled.", "shop__cancel_payment", "check_out"),
        ("Pedido cancelado.", "cancelar_pedido", "crear_pedido"),
        ({"state": "locked"}, "lock_door", "unlock_door"),
        ({"state": "off"}, "turn_off_light", "turn_on_light"),
        ({"id": 4, "state": "open"}, "create_ticket", "close_ticket"),
        ({"id": 4, "completed": False}, "add_todo", "complete_todo"),
        ({"id": 4, "name": "Ann", "archived": False}, "create_contact", "archive_contact"),
        ({"status": "paused"}, "pause_job", "resume_job"),
        ("Ferries take a permit in winter. We have told the port.", "get_rules", "book_ferry"),
        ("This cabin was booked by an agency.", "book_cabin", "cancel_cabin"),
        ("The kitchen closes at nine.", "get_hours", "order_food"),
    ],
)
def test_only_the_leading_verb_says_which_outcome_is_the_job(output, its_job, another):
    assert is_confirmed(its_job, {}, output)
    assert not is_confirmed(another, {}, output)


def test_look_up_then_act_then_confirm(run):
    tools = [giving({"id": "A1"}, "get_order"), giving({"id": "R9"}, "refund")]
    script = [call("get_order"), [call("refund"), reply("Refunded, ref {{1.id}}.")]]
    assert direct_answer(run(build(*script, tools=tools)[0])) == "Refunded, ref R9."


@pytest.mark.parametrize(
    "output",
    [
        {"ok": True, "message": "We sent a code. The old number stays until you enter it."},
        "Added a voucher to the wallet, since the card is older than a year.",
        "Volume set to 70, the most that this room allows.",
        "Somebody else updated the sheet a moment ago.",
        "We have sent your doctor a note to ask for a renewal.",
        "<html><head><title>Down for maintenance</title></head><body>Back soon</body></html>",
    ],
)
def test_a_report_of_some_other_act_or_with_an_excuse_goes_to_the_model(output):
    assert not is_confirmed("act", {}, output)
