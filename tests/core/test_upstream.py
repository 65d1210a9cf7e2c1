"""Each piece of another package's private API is taken away, and the run still ends well."""

import subprocess
import sys
import types
from functools import partial

import pytest
from langchain.agents.middleware import SummarizationMiddleware, ToolCallLimitMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.pregel import _algo

from ddr_middleware import _upstream
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.core.round import test_shared_state
from tests.support.agents import (
    THREAD,
    AroundTools,
    build,
    chained,
    direct_answer,
    giving,
    reply,
    says,
    steps_made,
    told,
    went_to_model,
    why_declined,
)
from tests.support.shop import FIND, shop

REFUND = [call("act"), reply("Refunded.")]
PRIVATE_MODULES = ["langchain_core.tracers._streaming", "langgraph.prebuilt.tool_node"]


def refunding(**arguments):
    return build(REFUND, tools=[giving("Refund R7 is on its way.")], **arguments)[0]


def hide(monkeypatch, module):
    """Those who have imported it go on working, and a new import finds nothing in it."""
    monkeypatch.setitem(sys.modules, module, types.ModuleType(module))


def test_with_nothing_taken_away_the_reply_is_said(run):
    assert direct_answer(run(refunding())) == "Refunded."


def test_the_import_needs_none_of_it():
    program = f"""
import sys, types
import langchain.agents, langchain.chat_models
from langchain.agents.middleware import ToolCallLimitMiddleware
sys.modules.update({{name: types.ModuleType(name) for name in {PRIVATE_MODULES}}})
del ToolCallLimitMiddleware._matches_tool_filter
import ddr_middleware
print(ddr_middleware.DirectReturnMiddleware().name)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.strip() == "DirectReturnMiddleware"


@pytest.mark.parametrize("key", ["_SCRATCHPAD", "_READ"])
def test_without_a_key_of_langgraphs(run, monkeypatch, key):
    monkeypatch.setattr(_upstream, key, "renamed")
    assert went_to_model(run(refunding()))


def test_without_the_counter_of_interrupts(run, monkeypatch):
    monkeypatch.setattr(_algo, "LazyAtomicCounter", lambda: iter(range(99)).__next__)
    assert why_declined(run(refunding())) == "reviewed"


@pytest.mark.parametrize("module", list(_upstream._INNERMOST))
def test_without_the_places_where_langchain_runs_the_model_or_a_tool(run, monkeypatch, module):
    monkeypatch.setitem(_upstream._INNERMOST, module, ("renamed",))
    assert went_to_model(run(refunding()))


def test_without_the_class_of_streaming_handlers(run, monkeypatch):
    hide(monkeypatch, PRIVATE_MODULES[0])
    assert why_declined(run(refunding())) == "unchecked"


def test_without_the_tool_nodes_helper_a_watched_call_still_runs(run, monkeypatch):
    hide(monkeypatch, PRIVATE_MODULES[1])
    assert direct_answer(run(refunding(after=[AroundTools(lambda r: r)]))) == "Refunded."


def test_without_its_error_a_follow_up_raises_as_the_models_own_call_would(run, monkeypatch):
    hide(monkeypatch, PRIVATE_MODULES[1])
    follow = {"find_user": {"get_order": {"order_id": "lost"}}}
    with pytest.raises(ConnectionError):
        run(shop(FIND, options={"follow": follow})[0])


def test_without_the_pending_checkpoint_no_step_acts(run, monkeypatch):
    monkeypatch.setattr(_upstream, "_CALL", "renamed")
    agent, _ = chained(chain(*REFUND), tools=[giving("OK")], checkpointer=InMemorySaver())
    state = run(agent, "Go", THREAD)
    assert (steps_made(state), why_declined(state)) == ([], "unsaved")


def test_without_the_limits_filter_the_signal_is_counted(run, monkeypatch):
    agent = refunding(before=[ToolCallLimitMiddleware(run_limit=1)])
    unwrapped = ToolCallLimitMiddleware._matches_tool_filter.__wrapped__
    monkeypatch.setattr(ToolCallLimitMiddleware, "_matches_tool_filter", unwrapped)
    assert went_to_model(run(agent))


def test_without_the_early_write_a_chain_that_a_summary_cut_is_still_reported(run, monkeypatch):
    monkeypatch.setattr(_upstream, "_SEND", "renamed")
    writer = ScriptedChatModel(["A summary."])
    summary = SummarizationMiddleware(writer, trigger=("messages", 5), keep=("messages", 2))
    agent, model = chained(chain(says("a"), says("b")), before=[summary])
    assert went_to_model(run(agent))
    assert told(model).startswith("Step 1, echo:\na")


def test_without_the_states_channels_only_one_follow_up_writes_a_key(run, monkeypatch):
    monkeypatch.setattr(_algo, "partial", lambda *bound, **named: _opaque(partial(*bound, **named)))
    agent, _ = shop(FIND, tools=[test_shared_state.get_order], state_schema=test_shared_state.All)
    assert run(agent)["opened"] in (["A"], ["B"])


def _opaque(function):
    return lambda *args, **kwargs: function(*args, **kwargs)


def test_without_the_running_loop_the_recursion_limit_is_not_raised(run, monkeypatch):
    monkeypatch.setattr(_upstream, "_CALL", "renamed")
    with pytest.raises(GraphRecursionError):
        run(build(says("a"), call("return_direct"))[0], "Go", {"recursion_limit": 4})
