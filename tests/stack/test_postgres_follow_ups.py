"""Follow-ups in PostgreSQL outlive the process that started them."""

import signal

import pytest
from langgraph.types import Command

from tests.support.providers import call
from tests.support.shop import EVERYTHING, USER, order

from .common import ask
from .durable_agent import ShopDeployment

QUESTION = ask("Show Ann's orders")
APPROVE = {"type": "approve"}


@pytest.fixture
def deployment(database, server, tmp_path):
    server.replies += [[call("find_user", name="Ann")], "Two orders."]
    return ShopDeployment(database, server.openai_url, tmp_path / "ledger", "tool")


def test_a_run_killed_at_every_level_makes_each_lookup_once(server, deployment):
    kills = [
        ("before the tools", []),
        ("after the tools", ["Ann"]),
        ("before the answer is saved", ["Ann"]),
        ("before the tools", ["Ann"]),
        ("after the tools", ["Ann", "u7"]),
        ("before the answer is saved", ["Ann", "u7"]),
        ("before the tools", ["Ann", "u7"]),
        ("after the tools", ["A", "Ann", "B", "u7"]),
    ]
    for number, (point, made) in enumerate(kills):
        given = None if number else QUESTION
        assert deployment.run_in_new_process(given, crash=point) == -signal.SIGKILL
        assert sorted(deployment.bookings) == made

    assert deployment.run_in_new_process(None, asynchronous=True) == 0

    assert sorted(deployment.bookings) == made
    assert [request.messages[-1].text for request in server.requests[1:]] == [EVERYTHING]


@pytest.mark.parametrize(
    ("decision", "orders"),
    [(APPROVE, ["A", "B"]), ({"type": "reject", "message": "Private."}, ["B"])],
    ids=["approve", "reject"],
)
def test_a_review_of_a_follow_up_spans_a_restart(server, deployment, decision, orders):
    deployment.review = True
    assert deployment.run_in_new_process(QUESTION) == 0
    [pause] = deployment.state().interrupts
    assert [action["args"]["order_id"] for action in pause.value["action_requests"]] == ["A", "B"]
    assert deployment.bookings == ["Ann", "u7"]

    assert deployment.run_in_new_process(Command(resume={"decisions": [decision, APPROVE]})) == 0

    assert sorted(deployment.bookings[2:]) == orders
    sent = [request.messages[-1].text for request in server.requests[1:]]
    assert sent == ["\n\n".join(["u7", USER, *map(order, orders)])]
