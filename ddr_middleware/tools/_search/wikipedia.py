"""Article search on Wikipedia."""

import re
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2
from langchain_core.tools import ToolException
from pydantic import field_validator

from ddr_middleware.tools._http.client import USER_AGENT, Session
from ddr_middleware.tools._http.options import Language, Url
from ddr_middleware.tools._http.service import TRY_LATER, PassingError, Refusal, Service, dig
from ddr_middleware.tools._search.backend import Backend, check_length, endpoint, web_pages
from ddr_middleware.tools._search.hits import Hit, clean_hit
from ddr_middleware.tools._text import from_html, plain_text

_SEARCH = {"action": "query", "list": "search", "format": "json", "formatversion": 2}
# The codes of errors that say nothing against the query.
_PASSING_ERROR = re.compile(
    r"cirrussearch-(.*too-busy|backend)-error|internal_api_error.*|maxlag|ratelimited|readonly"
)


class Wikipedia(Backend):
    """Search Wikipedia, which receives each query.

    Args:
        language: Which Wikipedia, such as `"fr"`.
        base_url: Another MediaWiki site, in place of `https://{language}.wikipedia.org`.
        contact: Your URL or e-mail address, sent in the `User-Agent`. Wikimedia asks for one, and
            allows far fewer requests without it.

    Example:
        ```python
        search = SearchTool(backend=Wikipedia(language="fr", contact="me@example.com"))
        ```
    """

    language: Language = "en"
    base_url: Url | None = None
    contact: str | None = None

    @field_validator("contact")
    @classmethod
    def _check_contact(cls, contact: str | None) -> str | None:
        if contact is not None and not re.fullmatch(r"[ -~]*(@|://)[ -~]+", contact.strip()):
            raise ValueError("must be a URL or an e-mail address, in ASCII")
        return contact and contact.strip()

    def _service(self) -> Service:
        return Service("Wikipedia", self._explain, at_once=3, check=_check)

    def _explain(self, refusal: Refusal) -> None:
        if refusal.status in (403, 429) and not self.contact:
            refusal.advice = "Tell the user that Wikipedia(contact=...) allows more requests."

    async def _fetch(self, session: Session, query: str, count: int) -> list[Hit]:
        check_length(session, query, 300)
        api = endpoint(self.base_url or f"https://{self.language}.wikipedia.org", "/w/api.php")
        params = {**_SEARCH, "srsearch": query, "srlimit": count}
        headers = {"User-Agent": f"{USER_AGENT} ({self.contact or 'no contact given'})"}
        reply = await session.fetch(api, params, headers=headers)
        return web_pages(session, dig(reply, "query", "search"), partial(_as_hit, api))


def _check(reply: Any, wait: float | None) -> None:
    if error := dig(reply, "error"):
        code = plain_text(str(dig(error, "code")), 100)
        if _PASSING_ERROR.fullmatch(code):
            raise PassingError(f"Wikipedia is busy ({code}). {TRY_LATER}", wait)
        reason = plain_text(f"{code}: {dig(error, 'info')}", 200)
        raise ToolException(f"Wikipedia refused the search ({reason}). Rephrase the query.")


def _as_hit(api: str, article: dict[str, Any]) -> Hit:
    title = str(article.get("title") or "")
    site = str(httpx2.URL(api).copy_with(userinfo=b"", query=None, fragment=None))
    page = quote(title.replace(" ", "_"), safe="/:", errors="replace")
    url = page and f"{site.removesuffix('/api.php').removesuffix('/w')}/wiki/{page}"
    return clean_hit(title, url, article.get("snippet"), from_html)
