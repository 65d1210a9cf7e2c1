"""Web search through a SearXNG instance."""

from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.tools import ToolException

from ddr_middleware.tools._http.client import Session
from ddr_middleware.tools._http.options import Url
from ddr_middleware.tools._http.service import Refusal, Service, dig
from ddr_middleware.tools._search.backend import Backend, check_length, endpoint, web_pages
from ddr_middleware.tools._search.hits import Hit, clean_hit
from ddr_middleware.tools._text import from_html, plain_text


class SearXNG(Backend):
    """Search with your own SearXNG instance, which passes each query on to its engines.

    Args:
        base_url: The instance's address. Its `settings.yml` must list `json` in `search.formats`.

    Example:
        ```python
        search = SearchTool(backend=SearXNG(base_url="http://localhost:8888"))
        ```
    """

    base_url: Url

    def _service(self) -> Service:
        return Service("SearXNG", _explain)

    async def _fetch(self, session: Session, query: str, count: int) -> list[Hit]:
        check_length(session, query, 2000)
        url = endpoint(self.base_url, "/search")
        reply = await session.fetch(url, {"q": query, "format": "json"})
        pages = web_pages(session, dig(reply, "results"), _as_hit)
        hits = pages or [hit for hit in _answers(reply) if hit["snippet"] or hit["url"]]
        if not hits and (failures := _items(reply, "unresponsive_engines")):
            engines = _join(_join(pair, ": ") for pair in failures if isinstance(pair, list))
            raise ToolException(
                "SearXNG found nothing, but some of its engines failed "
                f"({plain_text(engines, 200) or 'no reason given'}). Try again later, or rephrase."
            )
        return hits


def _as_hit(page: dict[str, Any]) -> Hit:
    return clean_hit(page.get("title"), page.get("url"), page.get("content"))


def _answers(reply: Any) -> Iterator[Hit]:
    """What SearXNG shows apart from its list of pages. Older versions send an answer as text."""
    for answer in _items(reply, "answers"):
        texts = [answer, dig(answer, "answer"), dig(answer, "current", "summary")]
        texts += [dig(item, "text") for item in _items(answer, "translations")]
        yield clean_hit("Answer", _first_link([dig(answer, "url")]), _join(texts))
    for box in _items(reply, "infoboxes"):
        url = _first_link([dig(box, "id"), *(dig(link, "url") for link in _items(box, "urls"))])
        facts = [(dig(fact, "label"), dig(fact, "value")) for fact in _items(box, "attributes")]
        text = dig(box, "content") or _join(f"{label}: {value}" for label, value in facts if value)
        yield clean_hit(dig(box, "infobox"), url, text, from_html)


def _items(data: Any, name: str) -> list[Any]:
    return items if isinstance(items := dig(data, name), list) else []


def _first_link(links: list[Any]) -> Any:
    return next((link for link in links if str(link).startswith(("http://", "https://"))), None)


def _join(texts: Iterable[Any], separator: str = "; ") -> str:
    return separator.join(text for text in texts if isinstance(text, str) and text.strip())


def _explain(refusal: Refusal) -> None:
    refusal.reason = _join([dig(refusal.body, "error")])
    if refusal.status == 403:
        refusal.advice = "Tell the user to add json to search.formats in settings.yml."
    elif refusal.status == 429 and refusal.wait is None:
        # The limiter takes any client without a browser's headers for a bot, and names no wait.
        refusal.advice = "Tell the user to add this client's address to pass_ip in limiter.toml."
    elif refusal.status == 302:
        refusal.advice = "Remove any !!bang from the query, or tell the user to check base_url."
