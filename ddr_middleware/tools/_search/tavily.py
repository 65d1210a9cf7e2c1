"""Web search through Tavily."""

import os
from typing import Any

from langchain_core.tools import ToolException
from pydantic import SecretStr

from ddr_middleware.tools._http.client import Session
from ddr_middleware.tools._http.options import ApiKey, Url, clean_key
from ddr_middleware.tools._http.service import Refusal, Service, dig
from ddr_middleware.tools._search.backend import Backend, endpoint, web_pages
from ddr_middleware.tools._search.hits import Hit, clean_hit
from ddr_middleware.tools._text import from_markup

_MAX_WAIT = 366 * 24 * 3600


class Tavily(Backend):
    """Search the web with Tavily, which receives each query.

    Args:
        api_key: Defaults to `TAVILY_API_KEY`, read at each search. With neither, Tavily's keyless
            mode is used, which has lower limits.
        base_url: The address that `/search` is added to.

    Example:
        ```python
        search = SearchTool(backend=Tavily(api_key="tvly-..."))
        ```
    """

    api_key: ApiKey = None
    base_url: Url = "https://api.tavily.com"

    def _service(self) -> Service:
        try:
            key = self.api_key or clean_key(SecretStr(os.environ.get("TAVILY_API_KEY", "")))
        except ValueError as error:
            raise ToolException(f"TAVILY_API_KEY is malformed: {error}. Tell the user.") from None
        return Service("Tavily", _explain, key.get_secret_value() if key else None)

    async def _fetch(self, session: Session, query: str, count: int) -> list[Hit]:
        # The longest query is left to the service, whose docs and replies disagree on it.
        if len(query) < 2:
            raise ToolException("Tavily takes queries of 2 or more characters. Rephrase it.")
        key = session.service.key
        headers = {"Authorization": f"Bearer {key}"} if key else {"X-Tavily-Access-Mode": "keyless"}
        body = {"query": query, "max_results": count}
        reply = await session.fetch(endpoint(self.base_url, "/search"), body=body, headers=headers)
        return web_pages(session, dig(reply, "results"), _as_hit)


def _as_hit(page: dict[str, Any]) -> Hit:
    return clean_hit(page.get("title"), page.get("url"), page.get("content"), from_markup)


def _explain(refusal: Refusal) -> None:
    detail = dig(refusal.body, "detail")
    if isinstance(code := dig(refusal.body, "error", "code"), str):
        # A keyless refusal. Its message is left out, since it may urge the model to pay or sign up.
        refusal.reason = code
        if refusal.status == 429:
            refusal.advice = "Tell the user that keyless search is capped; TAVILY_API_KEY is unset."
        wait = dig(refusal.body, "error", "retry_after_seconds")
        if isinstance(wait, int | float) and 0 <= wait <= _MAX_WAIT:
            refusal.wait = max(wait, refusal.wait or 0)
    elif isinstance(detail, list):
        refusal.reason = "; ".join(str(text) for item in detail if (text := dig(item, "msg")))
    elif isinstance(reason := dig(detail, "error"), str):
        refusal.reason = reason

    if refusal.status == 401:
        refusal.advice = "Do not retry; tell the user to check the Tavily API key."
    elif refusal.status in (432, 433):
        refusal.advice = "Do not retry; tell the user that their Tavily usage limit is reached."
