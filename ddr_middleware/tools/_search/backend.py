"""What the built-in backends share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import httpx2
from langchain_core.tools import ToolException
from pydantic import BaseModel, ConfigDict

from ddr_middleware.tools._http.client import Session, connect
from ddr_middleware.tools._http.service import Service
from ddr_middleware.tools._search.hits import MAX_READ, Hit

TIMEOUT = 20.0
_WEB_URL = re.compile(r"https?://[^/?#]", re.IGNORECASE)


class Backend(BaseModel, ABC):
    """A search service that is reached over HTTP."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @abstractmethod
    def _service(self) -> Service:
        """The service's name, key and error format."""

    @abstractmethod
    async def _fetch(self, session: Session, query: str, count: int) -> list[Hit]:
        """The service's results, best first."""

    async def _search(self, query: str, count: int) -> list[Hit]:
        async with connect(self._service(), TIMEOUT) as session:
            return (await self._fetch(session, query, count))[:count]


def web_pages(session: Session, results: Any, read: Callable[[dict[str, Any]], Hit]) -> list[Hit]:
    """The results that have an address on the web. A reply in the right form has a list of them."""
    if not isinstance(results, list):
        raise session.service.unreadable()
    hits = [read(result) for result in results[:MAX_READ] if isinstance(result, dict)]
    pages = [hit for hit in hits if _WEB_URL.match(hit["url"])]
    if results and not pages:
        raise session.service.unreadable("results with no usable address")
    return pages


def check_length(session: Session, query: str, longest: int) -> None:
    """Refuse a query that the service would, without spending a request on it."""
    if len(query) > longest:
        name = session.service.name
        raise ToolException(f"{name} takes queries of 1 to {longest} characters. Shorten it.")


def endpoint(base_url: str, path: str) -> str:
    """`path` under `base_url`, unless that is the whole endpoint already."""
    url = httpx2.URL(base_url)
    base = url.path.rstrip("/")
    folder, _, name = path.rpartition("/")  # A wiki's address may end in its /w.
    is_whole = base.endswith(f"/{name}")
    return str(url.copy_with(path=base if is_whole else base.removesuffix(folder) + path))
