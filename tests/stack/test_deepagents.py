"""The middleware inside deepagents, on the main agent and on its sub-agents."""

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend, LocalShellBackend
from deepagents.middleware.skills import SkillsMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents.middleware import TodoListMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware, direct_result, result_data
from ddr_middleware.testing import ScriptedChatModel
from tests.support.agents import steps_made, why_declined
from tests.support.providers import call
from tests.support.shop import levels

from .common import (
    REPORT,
    THREAD,
    anthropic,
    ask,
    copies_of_the_report,
    count,
    direct_answers,
    openai,
    read,
    returning,
    steps,
)

DELEGATE = call("task", subagent_type="reader", description="Show the file")
READ_NOTE = call("read", path="note.txt")
LARGE = "A line of a long log.\n" * 10_000


@tool
def dump(runtime: ToolRuntime, direct: bool = False):
    """Give a long log."""
    return direct_result(LARGE, tool_call_id=runtime.tool_call_id) if direct else LARGE


@pytest.fixture
def build(server, trigger):
    """Build a deep agent on Anthropic's client: deepagents' default, and the strictest API."""

    def build(*middleware, reader=None, chain=False, follow=None, model=None, **options):
        lookups = {"read_only": ["read", "read_file", "grep", "dump"], "follow": follow}
        ours = DirectReturnMiddleware(trigger=trigger, chain=chain, **lookups if follow else {})
        subagent = {"name": "reader", "description": "Reads."}
        return create_deep_agent(
            model or anthropic(server),
            [read, dump],
            middleware=[*middleware, ours],
            subagents=[subagent | (reader or {})],
            checkpointer=InMemorySaver(),
            **options,
        )

    return build


def test_a_sub_agents_answer_reaches_the_user_unchanged(server, build, run, trigger):
    finding = REPORT.rstrip()
    server.replies += [returning(trigger, DELEGATE), finding, "Welcome."]
    agent = build()

    assert direct_answers(run(agent, "Ask the reader", THREAD)) == [finding]
    assert len(server.requests) == 2
    assert run(agent, "Thanks", THREAD)["messages"][-1].text == "Welcome."


def test_a_file_passes_through_both_agents_with_no_model_copying_it(server, build, run, trigger):
    server.replies += [
        returning(trigger, DELEGATE),
        returning(trigger, call("read", path="report.txt")),
    ]
    agent = build(reader={"middleware": [DirectReturnMiddleware(trigger=trigger)]})

    # deepagents trims the end of every sub-agent's answer.
    assert direct_answers(run(agent, "Show report.txt", THREAD)) == [REPORT.rstrip()]
    assert len(server.requests) == 2


@pytest.mark.filterwarnings("ignore:The feature `forked subagents` is in beta")
@pytest.mark.parametrize("mode", ["isolated", "fork"])
def test_sub_agents_that_return_at_the_same_time_share_no_state(server, build, run, trigger, mode):
    server.replies += [returning(trigger, READ_NOTE), returning(trigger, DELEGATE, DELEGATE)]
    server.replies += 2 * [returning(trigger, READ_NOTE)]
    agent = build(reader={"mode": mode, "middleware": [DirectReturnMiddleware(trigger=trigger)]})

    run(agent, "Show note.txt", THREAD)
    state = run(agent, "Ask two readers", THREAD)

    assert direct_answers(state) == ["Buy milk.", "Buy milk.\n\nBuy milk."]


def test_the_users_stream_has_a_sub_agents_answer_once(server, build, trigger):
    server.replies += [returning(trigger, DELEGATE), returning(trigger, READ_NOTE)]
    agent = build(reader={"middleware": [DirectReturnMiddleware(trigger=trigger)]})

    stream = agent.stream(ask("Show note.txt"), THREAD, stream_mode="messages")

    assert "".join(message.text for message, _ in stream if message.type != "tool") == "Buy milk."


def test_an_unknown_sub_agent_goes_to_the_model(server, build, run, trigger):
    unknown = call("task", subagent_type="writer", description="Write it")
    server.replies += [returning(trigger, unknown, reply="It is written."), "I have no writer."]

    assert run(build(), "Ask the writer", THREAD)["messages"][-1].text == "I have no writer."


@pytest.mark.parametrize("asked_by", ["model", "reply", "tool"])
def test_the_stub_for_a_large_result_is_never_the_answer(server, build, run, trigger, asked_by):
    calls = {
        "model": returning(trigger, call("dump")),
        "reply": returning(trigger, call("dump"), reply="Here: {{1}}"),
        "tool": [call("dump", direct=True)],
    }
    server.replies += [calls[asked_by], "The log is in a file."]

    messages = run(build(), "Show the log", THREAD)["messages"]

    assert len(messages[2].text) < len(LARGE)
    assert messages[-1].text == "The log is in a file."


def test_the_stub_for_a_sub_agents_large_answer_is_never_the_answer(server, build, run, trigger):
    server.replies += [returning(trigger, DELEGATE), LARGE, "The answer is in a file."]

    messages = run(build(), "Ask the reader", THREAD)["messages"]

    assert len(messages[2].text) < len(LARGE.rstrip())
    assert messages[-1].text == "The answer is in a file."


def test_a_command_that_exits_with_an_error_goes_to_the_model(
    server, build, run, trigger, tmp_path
):
    command = call("execute", command="seq 1000; exit 3")
    server.replies += [returning(trigger, command, reply="It is built."), "The build broke."]
    agent = build(backend=LocalShellBackend(root_dir=tmp_path, inherit_env=True))

    assert run(agent, "Build it", THREAD)["messages"][-1].text == "The build broke."


@pytest.mark.parametrize("lines", [0, 1, 300])
def test_a_page_from_read_file_is_never_the_answer(server, build, run, trigger, tmp_path, lines):
    (tmp_path / "log.txt").write_text("A line.\n" * lines)
    server.replies += [returning(trigger, call("read_file", file_path="/log.txt")), "Here it is."]
    agent = build(backend=FilesystemBackend(root_dir=tmp_path, virtual_mode=True))

    messages = run(agent, "Show log.txt", THREAD)["messages"]

    assert messages[2].text.startswith("@@ lines")
    assert messages[-1].text == "Here it is."


def test_the_to_do_list_is_not_part_of_the_answer(server, build, run, trigger):
    todos = call("write_todos", todos=[{"content": "Show it", "status": "completed"}])
    server.replies.append([todos, *returning(trigger, READ_NOTE)])

    state = run(build(TodoListMiddleware()), "Show note.txt", THREAD)

    assert direct_answers(state) == ["Buy milk."]
    assert state["todos"] == todos["args"]["todos"]


def test_a_built_in_tool_can_end_the_turn_with_a_reply(server, build, run, trigger):
    write = call("write_file", file_path="/list.txt", content="Milk")
    server.replies.append(returning(trigger, write, reply="Saved."))

    state = run(build(), "Save my list", THREAD)

    assert direct_answers(state) == ["Saved."]
    assert list(state["files"]) == ["/list.txt"]


@pytest.fixture
def logs(tmp_path):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text("A line.\n" * 3)
    return FilesystemBackend(root_dir=tmp_path, virtual_mode=True)


GREP = call("grep", pattern="line", path="/", output_mode="content")
GLOB = call("glob", pattern="*.log", path="/")
with_the_signal = pytest.mark.parametrize("trigger", ["tool"])


@with_the_signal
@pytest.mark.parametrize("search", [GREP, GLOB], ids=["grep", "glob"])
def test_a_whole_search_is_the_answer(server, build, run, logs, search):
    server.replies.append(returning("tool", search))

    [answer] = direct_answers(run(build(backend=logs), "Find it", THREAD))

    assert "/b.log" in answer


@with_the_signal
@pytest.mark.parametrize(
    ("search", "limit", "advice"),
    [
        (call("grep", **GREP["args"], max_count=2), None, "raise max_count"),
        (GREP, ("utils.TOOL_RESULT_TOKEN_LIMIT", 20), "results truncated"),
        (GLOB, ("utils.TOOL_RESULT_TOKEN_LIMIT", 20), "results truncated"),
        (GLOB, ("filesystem._DEFAULT_GLOB_TIMEOUT", -1), "Narrow the search"),
    ],
    ids=["grep's count", "grep's size", "glob's size", "glob's time"],
)
def test_a_search_cut_short_goes_to_the_model(
    server, build, run, logs, monkeypatch, search, limit, advice
):
    if limit:
        monkeypatch.setattr(f"deepagents.backends.{limit[0]}", limit[1])
    server.replies += [returning("tool", search), "There is more."]

    state = run(build(backend=logs), "Find it", THREAD)

    assert advice in state["messages"][2].text
    assert why_declined(state) == "stand_in"


def test_a_chain_saves_a_sub_agents_answer(server, build, run, tmp_path):
    save = call("write_file", file_path="/found.txt", content="{{1}}")
    server.replies += [steps(DELEGATE, save, reply="Saved."), steps(READ_NOTE, reply="{{1}}")]
    server.replies.append("Welcome.")
    agent = build(
        chain=True,
        reader={"middleware": [DirectReturnMiddleware(chain=True)]},
        backend=FilesystemBackend(root_dir=tmp_path, virtual_mode=True),
    )

    assert direct_answers(run(agent, "Save what the reader finds", THREAD)) == ["Saved."]
    assert (tmp_path / "found.txt").read_text() == "Buy milk."
    assert run(agent, "Thanks", THREAD)["messages"][-1].text == "Welcome."


@with_the_signal
@pytest.mark.filterwarnings("ignore:The feature `forked subagents` is in beta")
def test_a_sub_agent_forked_in_mid_chain_makes_none_of_its_steps(server, build, run):
    server.replies += [steps(READ_NOTE, DELEGATE, READ_NOTE, reply="{{2}}"), "It is milk."]
    agent = build(chain=True, reader={"mode": "fork"})

    state = run(agent, "Ask the reader", THREAD)

    assert direct_answers(state) == ["It is milk."]
    assert [name for name, _ in steps_made(state)] == ["read", "task", "read"]
    assert sum("Buy milk." in message.text for message in server.requests[1].messages) == 1


@with_the_signal
def test_a_step_sees_the_state_that_the_one_before_it_wrote(server, build, run):
    write = call("write_file", file_path="/list.txt", content="Milk")
    edit = call("edit_file", file_path="/list.txt", old_string="Milk", new_string="Tea")
    server.replies.append(steps(write, edit, reply="Saved."))

    state = run(build(chain=True), "Save my list", THREAD)

    assert direct_answers(state) == ["Saved."]
    assert state["files"]["/list.txt"]["content"] == "Tea"


@with_the_signal
@pytest.mark.parametrize(
    "first",
    [
        call("dump"),
        call("read_file", file_path="/a.log"),
        call("grep", **GREP["args"], max_count=2),
    ],
    ids=["a stub", "a page", "a search cut short"],
)
def test_a_chain_never_passes_on_a_stand_in(server, build, run, logs, tmp_path, first):
    save = call("write_file", file_path="/copy.txt", content="{{1}}")
    server.replies += [steps(first, save, reply="Copied."), "It takes more than that."]

    state = run(build(chain=True, backend=logs), "Copy it", THREAD)

    assert why_declined(state) == "stand_in"
    assert not (tmp_path / "copy.txt").exists()
    assert "may be only a part" in server.requests[-1].messages[-1].text


@with_the_signal
def test_a_chain_outlasts_a_summary_of_its_start(server, build, run, logs):
    server.replies += [steps(*4 * [READ_NOTE]), "Milk."]
    writer = ScriptedChatModel(["A summary."])
    limits = {"trigger": ("messages", 9), "keep": ("messages", 2)}
    agent = build(SummarizationMiddleware(writer, backend=logs, **limits), chain=True, backend=logs)

    state = run(agent, "Read it four times", THREAD)

    assert (len(steps_made(state)), state["messages"][-1].text) == (4, "Milk.")
    sent = " ".join(message.text for message in server.requests[-1].messages)
    assert "A summary." in sent
    assert "step 4 (read). No later step ran." in sent
    assert "Buy milk." not in sent


@with_the_signal
def test_a_chain_leaves_a_skill_for_the_model_to_read(server, build, run, logs, tmp_path):
    skill = tmp_path / "skills" / "counting" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    header = "name: counting\ndescription: Counts.\nmetadata:\n  include_tools: count"
    skill.write_text(f"---\n{header}\n---\nUse count.")
    learn = call("read_file", file_path="/skills/counting/SKILL.md")
    server.replies += [steps(READ_NOTE, learn), [learn]]
    server.replies.append(returning("tool", call("count", text="Milk")))
    skills = SkillsMiddleware(backend=logs, sources=["/skills/"], tools=[count])
    # With thinking, Claude refuses the longer tool list, with or without us.
    agent = build(skills, chain=True, backend=logs, model=openai(server))

    assert direct_answers(run(agent, "Count it", THREAD)) == ["4 characters"]
    assert "make the next call yourself" in server.requests[1].messages[-1].text
    assert ["count" in request.tools for request in server.requests] == [False, False, True]


def test_built_in_tools_have_follow_ups_and_are_them(server, build, run, logs):
    def each_file(_, result):
        return [call("read_file", file_path=path) for path in result_data(result)]

    server.replies += [[GLOB], "Two logs.", "Welcome."]
    agent = build(backend=logs, follow={"glob": each_file})

    state = run(agent, "Read the logs", THREAD)

    assert sorted(*levels(state)) == [("read_file", "/a.log"), ("read_file", "/b.log")]
    assert server.requests[1].messages[-1].text.count("A line.") == 6
    assert run(agent, "Thanks", THREAD)["messages"][-1].text == "Welcome."


@with_the_signal
def test_the_stub_for_a_large_follow_up_is_sent_and_not_followed(server, build, run):
    server.replies += [[READ_NOTE], "The log is in a file."]
    follow = {"read": {"dump": {}}, "dump": {"read": {"path": "report.txt"}}}

    state = run(build(follow=follow), "Show note.txt", THREAD)

    assert levels(state) == [[("dump",)]]
    assert "Also called dump({}):\nTool result too large" in server.requests[1].messages[-1].text


@with_the_signal
@pytest.mark.filterwarnings("ignore:The feature `forked subagents` is in beta")
@pytest.mark.parametrize("mode", ["isolated", "fork"])
def test_sub_agents_make_their_own_follow_ups(server, build, run, mode):
    def reading(request):
        return "Read." if request.messages[-1].role == "tool" else [READ_NOTE]

    server.replies += [[DELEGATE, DELEGATE], *4 * [reading], "Both have read it."]
    follow = {"read": {"read": {"path": "report.txt"}}}
    own = [DirectReturnMiddleware(read_only=["read"], follow=follow)]
    agent = build(follow=follow, reader={"mode": mode, "middleware": own})

    state = run(agent, "Ask two readers", THREAD)

    assert (levels(state), state["messages"][-1].text) == ([], "Both have read it.")
    assert sorted(map(copies_of_the_report, server.requests)) == [0, 0, 0, 0, 1, 1]
