"""A user's function as the backend."""

import asyncio
import inspect
import logging
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp

from ddr_middleware.tools._http.blocking import run_blocking
from ddr_middleware.tools._search.hits import MAX_READ, Hit, clean_hit
from ddr_middleware.tools._text import from_markup

_Results = Iterable[Mapping[str, Any]]
SearchFunction = Callable[[str, int], _Results | Awaitable[_Results]]

logger = logging.getLogger("ddr_middleware.tools")


def ask_function(function: SearchFunction, query: str, count: int) -> list[Hit]:
    """Up to `count` results from `function`, which runs on this thread if it is sync."""
    with _failures_reported():
        results = function(query, count)
        return _read(run_blocking(results) if inspect.isawaitable(results) else results, count)


async def aask_function(function: SearchFunction, query: str, count: int) -> list[Hit]:
    """The same, without blocking the event loop."""
    with _failures_reported():
        # Only calling tells whether a lambda or a callable object is async.
        results = await asyncio.to_thread(function, query, count)
        if inspect.isawaitable(results):
            results = await results
        return await asyncio.to_thread(_read, results, count)  # A generator does its work here.


def _read(results: Any, count: int) -> list[Hit]:
    if isinstance(results, Iterable) and not isinstance(results, str | bytes | Mapping):
        items = islice(results, MAX_READ)  # A generator may never end.
        if not (first := list(islice(items, 1))):
            return []
        hits = (_as_hit(item) for item in chain(first, items) if isinstance(item, Mapping))
        if usable := list(islice((hit for hit in hits if hit["url"]), count)):
            return usable
    raise ToolException(
        "The search function did not return a list of dicts with title, url and snippet. "
        "Do not retry; tell the user that search is not working."
    )


def _as_hit(result: Mapping[str, Any]) -> Hit:
    title = from_markup(str(result.get("title") or ""))
    return clean_hit(title, result.get("url"), result.get("snippet"), from_markup)


@contextmanager
def _failures_reported() -> Iterator[None]:
    try:
        yield
    except (ToolException, GraphBubbleUp):
        raise
    except Exception as error:
        # Neither gets the exception's message: HTTP libraries quote URLs there, keys and all.
        kind = type(error).__name__
        frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
        logger.error("The search function raised %s at %s:%d", kind, frame.f_code.co_filename, line)
        raise ToolException(
            f"The search function failed ({kind}). Try again later, or tell the user."
        ) from None
