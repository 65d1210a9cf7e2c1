"""Search results as plain text, in which no page can pass for another result or a link."""

import re
from collections.abc import Callable
from typing import Any, TypedDict
from urllib.parse import quote

from ddr_middleware.tools._text import one_line

MAX_READ = 100  # Results looked at, of however many are sent.

_SCRIPT_URL = re.compile(r"(javascript|vbscript|data):", re.IGNORECASE)
_BREAKS_OUT_OF_URL = re.compile(r'[ <>"`\\]|\](?=[(:])')
# What would begin a list item, a quotation, a heading, a rule, a code block or an address.
_BLOCK_START = re.compile(r"\d+[.)](?!\d)|[-+*•](?: |$)|[>#<\[|=]|[-_*`~]{2}|www\.", re.IGNORECASE)


class Hit(TypedDict):
    """One result, as the artifact holds it."""

    title: str
    url: str
    snippet: str


def clean_hit(title: Any, url: Any, snippet: Any, read: Callable[[str], str] = str) -> Hit:
    """A result whose unusable fields are empty. `read` removes the snippet's markup."""
    title, url, snippet = (text if isinstance(text, str) else "" for text in (title, url, snippet))
    title, snippet = one_line(title, 200) or "Untitled", one_line(read(snippet), 500)
    return Hit(title=title, url=_clean_url(url.strip()), snippet=snippet)


def list_hits(hits: list[Hit]) -> str:
    """A numbered list, with a line each for the title, the address and the snippet."""
    entries = []
    for number, hit in enumerate(hits, start=1):
        marker = f"{number}. "
        lines = filter(None, (_as_line(hit["title"]), hit["url"], _as_line(hit["snippet"])))
        entries.append(marker + f"\n{' ' * len(marker)}".join(lines))
    return "\n\n".join(entries)


def _as_line(text: str) -> str:
    return f"“{text}”" if _BLOCK_START.match(text) else text


def _clean_url(url: str) -> str:
    if len(url) > 2000 or _SCRIPT_URL.match(url):
        return ""
    url = "".join(c if c.isprintable() else quote(c, errors="replace") for c in url)
    return _BREAKS_OUT_OF_URL.sub(lambda found: quote(found[0]), url)
