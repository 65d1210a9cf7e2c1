"""Real provider clients, and the few tools and helpers that the stack tests share."""

import base64
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_core.tools import ToolException, tool
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_mistralai import ChatMistralAI
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import is_direct_return, testing
from tests.support.providers import call

# Long enough for `history="once"` to shorten, and easy to damage in transit.
REPORT = "  Quarterly report\r\n" + '\tCafé 数据 🚆 "quoted" \\ {{1}}\n' * 30 + "\n"
FILES = {"report.txt": REPORT, "note.txt": "Buy milk."}
IMAGE = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
PASSAGE = {
    "type": "search_result",
    "source": "notes/1",
    "title": "Shopping",
    "content": [{"type": "text", "text": "Buy tea."}],
}
TOOL_REFERENCE = {"type": "tool_reference", "tool_name": "book"}
THREAD = {"configurable": {"thread_id": "1"}}

every_way_to_chat = pytest.mark.parametrize(
    "chat", ["invoke", "ainvoke", "stream", "astream", "events-v2", "events-v3"], indirect=True
)


@tool
def read(path: str) -> str:
    """Read a file."""
    if path not in FILES:
        raise ToolException(f"Pick one of {sorted(FILES)}.")
    return FILES[path]


read.handle_tool_error = True


@tool
def book(train: str) -> dict:
    """Book a seat on a train."""
    return {"id": "K7Q2", "train": train}


@tool
def count(text: str) -> str:
    """Count the characters of a text."""
    return f"{len(text)} characters"


@tool
def chart() -> list:
    """Draw a chart."""
    image = {"type": "image", "base64": IMAGE, "mime_type": "image/png"}
    return [{"type": "text", "text": "Sales by month"}, image]


class StrictTools(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request.override(model_settings={"strict": True}))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


def openai(server, **options):
    return ChatOpenAI(
        model="test", base_url=server.openai_url, api_key="test", stream_usage=True, **options
    )


def anthropic(server, **options):
    # Thinking makes the server bind each reply to the request before it.
    thinking = {"type": "adaptive"}
    return ChatAnthropic(
        model="test", base_url=server.url, api_key="test", thinking=thinking, **options
    )


def gemini(server, **options):
    return ChatGoogleGenerativeAI(
        model="gemini-3-test",
        base_url=server.url,
        api_key="test",
        vertexai=False,
        max_retries=1,
        **options,
    )


def interactions(server, **options):
    stored = {"use_interactions_api": True, "use_previous_interaction_id": True}
    return gemini(server, disable_streaming=True, **stored, **options)


def bedrock(server, **options):
    return ChatBedrockConverse(
        model="anthropic.claude-test",
        base_url=server.url,
        region_name="us-east-1",
        aws_access_key_id="test",
        aws_secret_access_key="test",
        **options,
    )


def mistral(server, **options):
    return ChatMistralAI(model="test", base_url=server.openai_url, api_key="test", **options)


def ollama(server, **options):
    return ChatOllama(model="test", base_url=server.url, **options)


OTHER_CLIENTS = {"gemini": gemini, "bedrock": bedrock, "mistral": mistral, "ollama": ollama}
CLIENTS = {
    "chat": openai,
    "responses": lambda server, **options: openai(server, use_responses_api=True, **options),
    "stored-responses": lambda server, **options: openai(
        server, use_previous_response_id=True, **options
    ),
    "anthropic": anthropic,
}
ALL_CLIENTS = CLIENTS | OTHER_CLIENTS | {"interactions": interactions}


def returning(trigger, *calls, reply=None):
    """The calls of a model that asks for a direct return in the given way."""
    if trigger == "tool":
        return [*calls, call("return_direct", **({"reply": reply} if reply else {}))]
    request = {"return_direct_reply": reply} if reply else {"return_direct": True}
    return [call(each["name"], **each["args"], **request) for each in calls]


def steps(*calls, reply=None):
    """The calls of a model that writes a chain. With a reply, the chain ends the turn."""
    ending = [call("return_direct", reply=reply)] if reply else []
    return [testing.chain(*calls, *ending)]


COUNT_REPORT = steps(
    call("read", path="report.txt"), call("count", text="{{1}}"), reply="It has {{2}}."
)
COUNTED = f"It has {len(REPORT)} characters."


def agent_on(model, *middleware, checkpointer=None, **options):
    tools, saver = [read, book, count, chart], checkpointer or InMemorySaver()
    return create_agent(model, tools, middleware=middleware, checkpointer=saver, **options)


def ask(question):
    return {"messages": [{"role": "user", "content": question}]}


def direct_answers(state):
    return [message.content for message in state["messages"] if is_direct_return(message)]


def calls_sent(request):
    return [made["name"] for message in request.messages for made in message.calls]


def copies_of_the_report(request):
    return sum(REPORT.strip() in message.text for message in request.messages)


def assert_append_only(requests):
    for earlier, later in pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        key = "toolConfig" if later.api == "bedrock" else "tools"
        assert later.body[key] == earlier.body[key]
