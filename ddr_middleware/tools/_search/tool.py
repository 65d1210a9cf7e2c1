"""The tool, which sends a query to its one backend and lists the results."""

import inspect
from typing import Any

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import Field, field_serializer, field_validator

from ddr_middleware.tools._base import Arguments, ReportingTool
from ddr_middleware.tools._http.blocking import run_blocking
from ddr_middleware.tools._search.backend import Backend
from ddr_middleware.tools._search.function import SearchFunction, aask_function, ask_function
from ddr_middleware.tools._search.hits import Hit, list_hits
from ddr_middleware.tools._search.tavily import Tavily
from ddr_middleware.tools._text import one_line


class _Arguments(Arguments):
    query: str = Field(min_length=1)
    num_results: int = Field(default=5, ge=1, le=20)


class SearchTool(ReportingTool):
    """Search with one backend, and never with another when that one fails.

    The content is a numbered list of titles, addresses and snippets in plain text. The artifact
    is the same as a list of dicts with `title`, `url` and `snippet`.

    Args:
        backend: `Tavily()` (the default), `Wikipedia()`, `SearXNG(base_url=...)`, or a sync or
            async function `(query, num_results)` that returns such dicts. A `ToolException` that
            it raises is shown to the model; of any other exception, only the type is.

    Example:
        ```python
        search = SearchTool(backend=Wikipedia(contact="me@example.com"))
        print(search.invoke("sea otters"))
        ```
    """

    name: str = "search"
    description: str = "Search for pages. Gives titles, URLs and snippets."
    args_schema: ArgsSchema | None = _Arguments
    artifact_fields = ("0.title", "0.url", "0.snippet")

    # Not in the repr, where a functools.partial would show the key that it binds.
    backend: Backend | SearchFunction = Field(default_factory=Tavily, repr=False)

    @field_validator("backend", mode="plain")
    @classmethod
    def _check_backend(cls, backend: Any) -> Any:
        if not isinstance(backend, Backend) and not _takes_query_and_count(backend):
            raise ValueError(
                "must be Tavily(), Wikipedia(), SearXNG(base_url=...) "
                "or a function (query, num_results)"
            )
        return backend

    @field_serializer("backend")
    def _name_backend(self, backend: Backend | SearchFunction) -> str:
        return repr(backend) if isinstance(backend, Backend) else "function"

    def _run(self, query: str, num_results: int = 5) -> tuple[str, list[Hit]]:
        if isinstance(self.backend, Backend):
            return run_blocking(self._arun(query, num_results))
        return _report(query, ask_function(self.backend, _trimmed(query), num_results))

    async def _arun(self, query: str, num_results: int = 5) -> tuple[str, list[Hit]]:
        if isinstance(self.backend, Backend):
            return _report(query, await self.backend._search(_trimmed(query), num_results))
        return _report(query, await aask_function(self.backend, _trimmed(query), num_results))


def _takes_query_and_count(function: Any) -> bool:
    try:
        inspect.signature(function).bind("query", 5)
    except TypeError:
        return False
    except ValueError:
        pass  # Some compiled functions have no signature to check.
    return not isinstance(function, type)


def _trimmed(query: str) -> str:
    if not query.strip():
        raise ToolException("The query is empty. Give the words to search for.")
    return query.strip()


def _report(query: str, hits: list[Hit]) -> tuple[str, list[Hit]]:
    if not hits:
        raise ToolException(
            f'No results were found for "{one_line(query, 100)}". '
            "Rephrase the query with other or fewer words."
        )
    return list_hits(hits), hits


search = SearchTool()
"""A `SearchTool` with the default settings.

Example:
    ```python
    agent = create_agent(model, [search])
    ```
"""
