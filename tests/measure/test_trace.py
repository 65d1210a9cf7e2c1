import sys
from io import BytesIO
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from matplotlib.backends.backend_agg import FigureCanvasAgg

from ddr_middleware import DirectReturnMiddleware, direct_result
from ddr_middleware.measure import plot_trace
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.examples import examples

# A missing glyph is only a warning.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::matplotlib.MatplotlibDeprecationWarning"
)


@tool
def echo(text: str) -> str:
    """Give the text back."""
    if not text:
        raise ToolException("Give some text.")
    return text


echo.handle_tool_error = True
SHOW = [call("echo", text="hello"), call("return_direct")]


def state_of(script, *middleware, verdicts=None):
    agent = create_agent(
        ScriptedChatModel(script, verdicts=verdicts), [echo], middleware=middleware
    )
    return agent.invoke({"messages": [("user", "Go")]})


def lines(figure, panel=0):
    return [text.get_text() for text in figure.axes[panel].texts if text.get_text()]


def steps(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def assert_legible(figure):
    """No text leaves the figure or its panel, or lies on another."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    extents = []
    for axes in figure.axes:
        for text in [*axes.texts, *axes.get_yticklabels(), axes.yaxis.label]:
            if text.get_text():
                extent = text.get_window_extent(renderer)
                assert extent.x0 >= 0, text
                assert extent.x1 <= axes.bbox.x1, text
                assert 0 <= extent.y0 <= extent.y1 <= figure.bbox.y1, text
                extents.append((text, extent.padded(-1)))
    assert [(a, b) for (a, one), (b, two) in combinations(extents, 2) if one.overlaps(two)] == []


def test_an_ordinary_run_is_drawn_in_order():
    figure = plot_trace(state_of([["Looking.", call("echo", text="hello")], "It says hello."]))
    assert lines(figure) == [
        "2 model calls, 1 tool call",
        *("User", "Go"),
        *("Model call 1", "Looking.", '→ echo(text="hello")'),
        *("Tool: echo", "hello"),
        *("Model call 2", "It says hello."),
    ]
    assert figure.axes[0].get_ylabel() == "Step"


def test_a_direct_return_is_marked_and_is_not_a_model_call():
    figure = plot_trace(state_of([SHOW], DirectReturnMiddleware()))
    assert lines(figure)[0] == "1 model call, 1 tool call, 1 direct return"
    assert lines(figure)[-5:] == [
        "→ return_direct()",
        *("Tool: echo", "hello"),
        *("Direct return: no model call", "hello"),
    ]


def test_a_chains_steps_are_marked_and_are_not_model_calls():
    step = chain(call("echo", text="hello"), call("echo", text="{{1}}"), call("return_direct"))
    figure = plot_trace(
        state_of([step], DirectReturnMiddleware(chain=True), verdicts={"echo": "done"})
    )
    assert {"Chain step 1: no model call", '→ 2. echo(text="{{1}}")'} <= set(lines(figure))
    assert "1 model call, 1 check, 2 tool calls, 2 chain steps" in " ".join(lines(figure))
    assert_legible(figure)


@pytest.mark.parametrize(
    ("verdict", "counted", "ending"),
    [
        ("done", "1 model call, 1 check, 1 tool call, 1 direct return", "Direct return"),
        ("no", "2 model calls, 1 check, 1 tool call", "Model call 2"),
    ],
)
def test_a_check_is_drawn_before_what_came_of_it(verdict, counted, ending):
    script = [[call("echo", text="hello"), call("return_direct", reply="Said.")], "Sorry."]
    figure = plot_trace(state_of(script, DirectReturnMiddleware(), verdicts={"echo": verdict}))
    drawn = lines(figure)
    assert drawn[0] == counted
    assert drawn[-4:-2] == ["Check: a short model call", f"echo: {verdict}"]
    assert drawn[-2].startswith(ending)
    assert steps(figure) == ["1", "2", "3", "4", "5"]
    assert_legible(figure)


def test_shadow_mode_marks_the_call_that_could_have_been_skipped():
    figure = plot_trace(state_of([SHOW, "Hi"], DirectReturnMiddleware(shadow=True)))
    assert lines(figure)[-2] == "Model call 2 (skippable)"


def test_follow_ups_are_marked_and_are_not_model_calls():
    ours = DirectReturnMiddleware(read_only=["echo"], follow={"echo": {"echo": {"text": "next"}}})
    figure = plot_trace(state_of([call("echo", text="hello"), "Done."], ours))
    assert "Follow-ups, level 1: no model call" in lines(figure)
    assert "2 model calls, 2 tool calls" in " ".join(lines(figure))


def test_parallel_calls_share_a_step():
    figure = plot_trace(state_of([[call("echo", text=text) for text in "abc"], "Done"]))
    assert lines(figure).count("Tool: echo") == 3
    assert steps(figure) == ["1", "2", "3", "4"]


def test_failures_are_marked_by_status_and_by_text():
    script = [call("echo", text=""), call("echo", text="Error: no seats"), "Sorry"]
    drawn = lines(plot_trace(state_of(script)))
    assert drawn[0] == "3 model calls, 2 tool calls, 2 failures"
    assert drawn.index("Failed: echo") < drawn.index("Looks failed: echo")


def test_a_result_that_its_tool_vouches_for_is_not_a_failure():
    assert "Tool: unknown" in lines(plot_trace([direct_result("Error: 42", tool_call_id="1")]))


def test_each_kind_has_its_own_marker_and_colour():
    state = state_of([call("echo", text=""), SHOW], DirectReturnMiddleware())
    styles = {(line.get_marker(), line.get_color()) for line in plot_trace(state).axes[0].lines}
    assert [len(set(column)) for column in zip(*styles, strict=True)] == [5, 5]


def test_a_message_that_middleware_wrote_is_not_a_model_call():
    drawn = lines(
        plot_trace(state_of([call("echo", text="a")], ModelCallLimitMiddleware(run_limit=1)))
    )
    assert drawn[0] == "1 model call, 1 tool call"
    assert "Assistant: no call recorded" in drawn


def test_several_turns_of_plain_dicts_that_reuse_a_call_id():
    messages = [{"role": "system", "content": "Be brief."}]
    for name in ("first", "second"):
        made = {"id": "0", "type": "function", "function": {"name": name, "arguments": "{}"}}
        messages += [
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": None, "tool_calls": [made]},
            {"role": "tool", "content": "", "tool_call_id": "0"},
            {"role": "assistant", "content": "Done"},
        ]
    drawn = lines(plot_trace(iter(messages)))
    assert drawn[:2] == ["4 model calls, 2 tool calls", "System"]
    assert [line for line in drawn if line.startswith("Tool")] == ["Tool: first", "Tool: second"]
    assert drawn.count("(empty)") == 2


def test_blocks_show_their_text_or_their_type():
    blocks = [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "1", "name": "look", "input": {}},
    ]
    messages = [
        AIMessage(blocks, tool_calls=[{"id": "1", "name": "look", "args": {}}]),
        ToolMessage(["A cat", {"type": "image", "base64": "AAAA"}], tool_call_id="1"),
    ]
    assert lines(plot_trace(messages))[2:] == [
        *("[thinking]", "Looking.", "→ look()"),
        *("Tool: look", "A cat", "[image]"),
    ]


def test_invalid_calls_summaries_and_other_roles_are_named():
    drawn = lines(
        plot_trace(
            [
                HumanMessage("So far", additional_kwargs={"lc_source": "summarization"}),
                ChatMessage("Too long", role="critic"),
                AIMessage("", invalid_tool_calls=[{"id": "1", "name": "echo", "args": "{oops"}]),
            ]
        )
    )
    assert {"Summary of earlier messages", "Critic", "→ invalid: echo({oops)"} <= set(drawn)


def test_runs_stand_side_by_side_on_one_scale():
    direct = state_of([SHOW], DirectReturnMiddleware())
    figure = plot_trace({"Without": state_of(["Hi"])["messages"], "With": direct})
    assert [lines(figure, panel)[0] for panel in (0, 1)] == ["Without", "With"]
    left, right = figure.axes
    assert left.bbox.x1 <= right.bbox.x0
    assert left.get_ylim() == right.get_ylim()
    assert_legible(figure)


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        (r"$5 or $\nosuch{ and \$6", r"$5 or $\nosuch{ and \$6"),
        ("8 °C, Ελλάδα", "8 °C, Ελλάδα"),
        ("\x1b[31ma\x00\u202e", r"\x1b[31ma\x00\u202e"),
        ("half \ud83d", r"half \ud83d"),
        ("\U00013000", r"\U00013000"),
        (" \n\t", "(empty)"),
    ],
)
def test_odd_text_is_drawn_as_it_is_or_escaped(text, drawn):
    figure = plot_trace({text: [HumanMessage(text)]})
    figure.savefig(BytesIO())
    assert lines(figure)[-1] == drawn


@pytest.mark.parametrize(
    "text", ["word " * 200_000, "W" * 500, "a\n" * 9, f"a{' ' * 9999}b"], ids=len
)
def test_long_text_is_cut_and_says_so(text):
    made = {"id": "1", "name": text, "args": {"text": text}}
    run = [AIMessage(text, tool_calls=[made]), ToolMessage(text, tool_call_id="1")]
    figure = plot_trace({text: run, "b": run, "c": run})
    assert lines(figure)[-1].endswith("…")
    assert_legible(figure)


def test_the_middle_of_a_long_run_is_counted_and_not_drawn():
    turn = state_of([call("echo", text=""), SHOW], DirectReturnMiddleware())["messages"]
    figure = plot_trace(turn * 1000)
    drawn = lines(figure)
    assert drawn[0] == "2,000 model calls, 2,000 tool calls, 1,000 failures, 1,000 direct returns"
    gap = drawn.index("5,962 messages left out")
    assert drawn[gap + 1] == "1,988 model calls, 1,988 tool calls, 994 failures, 993 direct returns"
    assert steps(figure)[-1] == "6000"
    assert_legible(figure)


def test_a_long_list_of_calls_is_counted():
    calls = [{"id": str(number), "name": "echo", "args": {}} for number in range(200)]
    assert lines(plot_trace([AIMessage("", tool_calls=calls)]))[-1] == "→ and 195 more calls"


@examples(6)
@given(st.text(max_size=200))
def test_any_text_can_be_drawn(text):
    run = [HumanMessage(text), AIMessage("", tool_calls=[{"id": "1", "name": text, "args": {}}])]
    assert plot_trace({f"Run {text}": run})._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("runs", "problem"),
    [
        ([], "the run has no messages"),
        ({"messages": []}, "the run has no messages"),
        ({"Before": []}, "the run 'Before' has no messages"),
        ({}, "must be a list of messages"),
        (None, "must be a list of messages"),
        ("Hello", "must be a list of messages"),
        (AIMessage("Hello"), "must be a list of messages"),
        ({"Before": {"output": "Hello"}}, "the run 'Before' must be a list of messages"),
        ([42], "not a message"),
        ([{"role": "tool", "content": "no id"}], "not a message"),
    ],
)
def test_bad_input_names_the_problem(runs, problem):
    with pytest.raises(ValueError, match=problem):
        plot_trace(runs)


def test_without_matplotlib_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.font_manager", None)
    with pytest.raises(ImportError, match="'measure' extra"):
        plot_trace([("user", "Go")])
