"""A loopback model server for real provider clients.

It speaks OpenAI Chat Completions, OpenAI Responses, Anthropic Messages, Gemini, Bedrock Converse
and Ollama, streamed or not, and Gemini's Interactions unstreamed. It answers 400 to a history that
the provider is known to refuse.

    replies = [[call("calculator", expression="1+1"), call("return_direct")], "A text"]
    with ModelServer(replies) as server:
        model = ChatOpenAI(model="test", base_url=server.openai_url, api_key="test")
        model.invoke("What is 1+1?")
    assert server.requests[0].messages[-1].text == "What is 1+1?"

A reply is a text, a list of calls, a `Reply` (both, or stated usage), an `HttpError`, or a function
of the `Request` that gives one of those. Pass a function instead of the list to answer every
request with it. `ChatAnthropic` takes `base_url=server.url`, and a subprocess takes `server.env`.

With `verdicts={"*": "done"}` it answers the middleware's checks too, and uses no reply for them.
"""

from ._checks import answer_to, entries_of
from ._exchange import HttpError, Message, Reply, Request, Usage, call
from ._server import ModelServer

__all__ = [
    "HttpError",
    "Message",
    "ModelServer",
    "Reply",
    "Request",
    "Usage",
    "answer_to",
    "call",
    "entries_of",
]
