"""Under default durability, a kill repeats no action that had finished."""

import signal

import pytest

from tests.support.providers import ModelServer, call

from .common import ask, direct_answers, steps
from .durable_agent import DefaultDeployment

TRAINS = ["7:10", "9:40", "12:05", "18:00"]


def book_them_all(request):
    """A model that writes a chain where it can, and otherwise books one train at a time."""
    bookings = [call("book", train=train) for train in TRAINS]
    made = sum(message.role == "tool" for message in request.messages)
    if "run_steps" in request.tools and not made:
        return steps(*bookings, reply="All booked.")
    return bookings[made : made + 1] or "All booked."


def kill_and_resume(deployment, train, asynchronous):
    question, how = ask("Book the trip"), {"asynchronous": asynchronous}
    assert deployment.run_in_new_process(question, crash=train, **how) == -signal.SIGKILL
    assert deployment.bookings == TRAINS[: TRAINS.index(train)]
    # If not even the question was stored, the user has to ask again.
    given = None if deployment.state().created_at else question
    assert deployment.run_in_new_process(given, **how) == 0


@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("train", [TRAINS[1], TRAINS[-1]])
def test_a_killed_chain_repeats_no_finished_step(database, tmp_path, train, asynchronous):
    with ModelServer(book_them_all) as server:
        deployment = DefaultDeployment(
            database, server.openai_url, tmp_path / "ledger", "tool", lag=0.05
        )
        kill_and_resume(deployment, train, asynchronous)

    assert deployment.bookings == TRAINS
    assert direct_answers(deployment.state().values) == ["All booked."]
    assert len(server.requests) == 1
