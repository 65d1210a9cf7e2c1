"""Every public name, used as the manual uses it. `make lint` checks this with strict mypy."""

import itertools
from typing import Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from pydantic import SecretStr

from ddr_middleware import (
    DirectReturnMiddleware,
    ModelJudge,
    ToolRound,
    __version__,
    as_markdown,
    direct_result,
    is_direct_return,
    looks_failed,
    result_data,
    with_fields,
)
from ddr_middleware.measure import (
    AuditReport,
    EvalReport,
    audit,
    evaluate,
    plot_audit,
    plot_eval,
    plot_trace,
)
from ddr_middleware.testing import ScriptedChatModel, call, chain
from ddr_middleware.tools import (
    OpenFileTool,
    SearchTool,
    SearXNG,
    Tavily,
    WeatherTool,
    Wikipedia,
    calculator,
    search,
    weather,
)


class Booking(TypedDict):
    id: str


@tool
def book(train: str) -> Booking:
    """Book a seat."""
    return {"id": train}


@tool
def find(query: str, runtime: ToolRuntime) -> ToolMessage:
    """Search the timetable."""
    return direct_result(query, tool_call_id=runtime.tool_call_id, artifact=[])


def failed(message: ToolMessage) -> bool:
    return message.name == "book" or looks_failed(message)


def in_euros(made: ToolCall, result: ToolMessage) -> str:
    return f"{made['name']}: {result_data(result)['price']} €"


def last_text(messages: list[BaseMessage]) -> str:
    return messages[-1].text


judge = ModelJudge(ScriptedChatModel(itertools.repeat("yes")))


def decide(round: ToolRound) -> bool | None:
    return round.requested and all(made["name"] == "book" for made in round.calls)


async def decide_later(round: ToolRound) -> bool | None:
    return await judge.acall(round) if round.answer and round.results else None


script = [
    "Hello.",
    call("book", train="9:40"),
    ["One moment.", call("book", train="9:40"), call("return_direct")],
    chain(call("book", train="9:40"), call("return_direct", reply="Booked.")),
    AIMessage("Hi"),
    last_text,
]
model = ScriptedChatModel(script, tags=["test"])


def verdict(made: ToolCall, text: str) -> str:
    return "done" if made["args"]["train"] in text else "no"


verdicts_in_a_variable = {"book": "done", "*": "no"}
checkers = [
    ScriptedChatModel(
        [], verdicts={"find": "lookup", "book": {"verdict": "done", "incidental": ["id"]}}
    ),
    ScriptedChatModel([], verdicts=verdicts_in_a_variable),
    ScriptedChatModel([], verdicts=verdict),
    ScriptedChatModel([], verdicts=lambda made, text: "done" if "Booked" in text else None),
]
first_check: list[BaseMessage] = model.checks[0].messages
succeeded_in_a_variable = {"refund": {"status": "succeeded"}}
middleware = DirectReturnMiddleware(
    trigger="argument",
    reply=["book"],
    chain=True,
    allow={"book", "find"},
    ignore=("write_todos",),
    decide=decide,
    failed=failed,
    succeeded={
        "refund": {"status": "succeeded", "items.0.count": 1},
        "book": lambda result: "Confirmed" in result.text,
        "run_sql": True,
    },
    formatters={"book": in_euros, "find": lambda made, result: result.text},
    history="omit",
    shadow=False,
    tool_name="finish",
    tool_description="End the turn.",
)
rules_in_a_variable = {"find": {"book": {"train": "{{1.trains.*}}"}}}


def each_train(made: ToolCall, result: ToolMessage) -> list[ToolCall]:
    return [call("book", train=train) for train in result.text.split()]


others = [
    DirectReturnMiddleware(read_only=["book"], follow=rules_in_a_variable),
    DirectReturnMiddleware(
        read_only={"book", "find"},
        follow={
            "find": each_train,
            "book": lambda made, result: [{"name": "find", "args": {"query": result.text}}],
        },
    ),
    DirectReturnMiddleware(formatters={"*": as_markdown, "book": in_euros, "find": None}),
    DirectReturnMiddleware(formatters={"*": False, "book": ["id"], "find": ("id", "title")}),
    DirectReturnMiddleware(checker=False, succeeded={"*": lambda result: not failed(result)}),
    DirectReturnMiddleware(checker=checkers[0]),
    DirectReturnMiddleware(checker="openai:gpt-6-luna"),
    DirectReturnMiddleware(trigger=None, decide=judge),
    DirectReturnMiddleware(reply=False, decide=decide_later, succeeded=succeeded_in_a_variable),
]


def handbook(query: str, num_results: int) -> list[dict[str, str]]:
    return [{"title": query, "url": "https://hr.example/leave", "snippet": "Ask early."}]


tools: list[BaseTool] = [
    *(with_fields(book, ["id"]), find, calculator, search, with_fields(weather)),
    OpenFileTool(root="shared", max_bytes=10_000, hidden=True),
    WeatherTool(units="imperial", language="fr", api_key=SecretStr("key")),
    SearchTool(backend=Tavily(api_key=SecretStr("key"))),
    SearchTool(backend=Wikipedia(language="fr", contact="me@example.org")),
    SearchTool(backend=SearXNG(base_url="http://localhost:8080")),
    SearchTool(backend=handbook),
]
agent = create_agent(model, tools, middleware=[middleware])


def converse() -> tuple[bool, list[str], str]:
    state = agent.invoke({"messages": [{"role": "user", "content": "Go"}]})
    return is_direct_return(state["messages"][-1]), model.requests[0].tool_names, __version__


def build(model: BaseChatModel, middleware: list[AgentMiddleware]) -> Any:
    return create_agent(model, tools, middleware=middleware)


def measure(conversation: list[BaseMessage]) -> tuple[float, float | None]:
    audited: AuditReport = audit([conversation], input_price=2.0, output_price=8.0)
    tasks = [{"prompt": "Show test.txt", "direct": True, "contains": "Bonjour"}]
    evaluated: EvalReport = evaluate(model, agent=build, tasks=tasks, arms=["tool"])
    plot_audit(audited).savefig("audit.png")
    plot_eval(evaluated).savefig("eval.png")
    plot_trace(agent.invoke({"messages": [{"role": "user", "content": "Go"}]})).savefig("run.png")
    return audited.net_saving.estimate, evaluated.arms["tool"].means["success"]
