from functools import partial

import pytest

from tests.core.checks.desk import Desk


@pytest.fixture
def desk_with(run):
    """Makes a desk with options, for sync and async runs."""
    return partial(Desk, run)


@pytest.fixture
def desk(desk_with):
    return desk_with()


@pytest.fixture
def sync_desk():
    """For long tables of inputs, where the kind of run plays no part."""
    return Desk(lambda agent, question, config: agent.invoke({"messages": question}, config))
