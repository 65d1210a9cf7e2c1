"""The audit's entry point."""

import sys
from collections.abc import Iterable
from os import PathLike
from typing import Any

from langchain.chat_models import init_chat_model

from ddr_middleware._replay import SIGNAL_NAME, DirectReturnMiddleware, Options, require
from ddr_middleware.measure._audit.code import as_typed
from ddr_middleware.measure._audit.judge import ChatModel
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.report import AuditReport
from ddr_middleware.measure._audit.tally import Tally
from ddr_middleware.measure._logs import LogError, conversations_in

SAMPLE_SIZE = 50


def audit(
    conversations: Iterable[Any],
    *,
    model: str | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    cache: bool = False,
    cache_price: float | None = None,
    judge: str | ChatModel | None = None,
    sample: int = SAMPLE_SIZE,
    tool_name: str = SIGNAL_NAME,
    middleware: DirectReturnMiddleware | None = None,
    one_at_a_time: bool = False,
) -> AuditReport:
    """Work out what direct returns and chains would save on these conversations.

    Args:
        conversations: Lists of messages, or dicts with `messages` and optionally `model`,
            `system` and `tools`. A message is a LangChain object, or a dict in OpenAI's,
            Anthropic's or LangChain's shape. Logged requests, and the runs or spans of a tracer's
            export, are taken as dicts too. An iterator is read once.
        model: The model whose listed prices apply, in place of the one in the log.
        input_price: USD per million input tokens, in place of any listed price.
        output_price: USD per million output tokens. Give both prices or neither.
        cache: Also report the costs with prompt caching, as is done anyway if the log's usage
            shows a cache.
        cache_price: USD per million cached tokens; implies `cache`. By default the listed
            price, or else a tenth of the input price.
        judge: A chat model, or `"provider:name"`, that classifies a sample of the final answers
            in place of the built-in rule. It is sent excerpts of the conversations.
        sample: How many answers the judge gets.
        tool_name: The signal's name, if the log was made with another.
        middleware: Your configured middleware. Results are judged with its options, so its
            `failed`, `succeeded`, `formatters` and `follow` are called on them. Its `decide` and
            its checker are not.
        one_at_a_time: The agent cannot make parallel calls, though the log may not show it.

    Raises:
        ValueError: If a conversation cannot be read, or a price is neither given nor known.
        RuntimeError: If the judge gives no usable answer.
        ImportError: If the `measure` extra is not installed.

    Example:
        ```python
        report = audit([state["messages"]], model="gpt-6.2-sol", cache=True)
        print(report.verdict.text, report.verdict.code, sep="\\n")
        ```
    """
    if isinstance(conversations, str | bytes | PathLike):
        raise LogError("audit() takes lists of messages; `ddr audit` is what reads files")
    require("sample", sample, isinstance(sample, int) and sample > 0, "a whole number above 0")
    is_ours = isinstance(middleware, DirectReturnMiddleware | None)
    require("middleware", middleware, is_ours, "an instance of DirectReturnMiddleware")
    options = middleware._options if middleware else Options(tool_name=tool_name)
    agrees = tool_name in (SIGNAL_NAME, options.tool_name)
    require("tool_name", tool_name, agrees, f"left out, or the middleware's {options.tool_name!r}")
    pricing = Pricing(model, input_price, output_price, cache_price)
    chat_model = init_chat_model(judge) if isinstance(judge, str) else judge
    size, are_given = sample if chat_model else 0, middleware is not None
    tally = Tally(pricing, options, size, are_given=are_given, parallel=not one_at_a_time)

    for conversation in conversations_in(conversations):
        tally.add(conversation)
    typed = as_typed(middleware, sys._getframe(1).f_globals) if middleware else {}
    return tally.report(cache=cache or cache_price is not None, judge=chat_model, typed=typed)
