"""Keeps a value text in Markdown. People also read it unrendered, so it escapes only what acts."""

import re
from collections.abc import Sequence

from ddr_middleware._results.text import SEPARATOR

BARE_PIPE = re.compile(r"(?<!\\)\|")  # Only an address keeps one, which would end a table's cell.
_LINE_BREAK = "  \n"
_SPACE = "\N{NO-BREAK SPACE}"  # Unlike a space, it neither starts code nor ends a paragraph.
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_NEWLINE = re.compile(r"\r\n?|\n")
_PLAIN = re.compile(r"[^\W_](?:[^\W_]|[ ,.:/@-](?=[^\W_]))*+")  # Most values, for speed.
_MARKUP = re.compile(
    r"""
      (?P<inert>
        \[[^\W_](?:[^\W_]|[ ,.-]|(?<=[^\W_])_)++\]  # [URGENT]: a target after it is escaped
      | (?<=[^\W_])_++                              # snake_case cannot open an emphasis
      | (?<![^\ /(])~(?=[^\W_])                     # ~5 min cannot close a strike-through
      | (?<=\ )\*(?=\ ) | <=?\d*+(?=\ )             # 2 * 3 < 7
      )
    | [`*_~<|$\[\]] | (?<=\])[(:] | &(?=\#?\w++;) | \\(?=[!-/:-@\[-`{-~]|$|(?i:https?://|www\.))
    """,
    re.VERBOSE,
)
_IN_URL = r"""[^\s\0-\x1f\x7f<>`"\\()\[\]]"""
# A web address has its brackets in pairs, and does not end in punctuation.
_URL_OR_MARKUP = re.compile(
    rf"""
      (?P<url> (?i: https?:// | \b(?P<www>www\.) )
        (?: [.,;:!?']*+ (?: {_IN_URL} | \({_IN_URL}*+\) | \[{_IN_URL}*+\] ) )++ )
      (?P<ends_word> (?= [.,;:!?'")]*+ (?:\s|$) ) )?
    | {_MARKUP.pattern}
    """,
    re.VERBOSE,
)
# A heading, bold words, a code block or a table.
_DOCUMENT = re.compile(
    r"^##++ \w\w|\*\*\w\w[^*\n]*+\*\*|^```\w*+\n.*\w\w|^\|[ :]*+---", re.MULTILINE
)
# Where a backslash stops a heading, quote, list, rule or underline.
_BLOCK_START = re.compile(
    r"[0-9]{1,9}(?=[.)](?:\s|$)) | (?= > | (?:\#++|[-+])(?:\s|$) | [-=:\s]++$ )", re.VERBOSE
)
_OPENS_BLOCK = re.compile(r"[-|] |1\. |\*\*.*:\*\*\n")
# Where a reply's own Markdown has put a gap, which is `\0` here.
_PLACE = re.compile(
    r"""
      (?P<fence> ^```[^`\n\0]*+\n [^`]*+ (?<=\n)```$ )
    | (?P<row> ^(?:\#|[^\n|]*+\|) .*+ )
    | (?P<span> `[^`\n]*+` )
    | \\. | \0
    """,
    re.MULTILINE | re.VERBOSE,
)


class Markdown(str):
    """Data that has been laid out. `source` is the text that it stands for, if it is one."""

    source: str | None = None


class LayoutError(ValueError):
    """Data cannot be laid out without loss."""


def escaped(text: str, *, starts_line: bool = False, is_open_ended: bool = False) -> str:
    """Write text so that it renders as itself, within one paragraph.

    Args:
        text: The text. Space around it is dropped, as a renderer would drop it.
        starts_line: Whether it may stand first on its line.
        is_open_ended: Whether anything may follow it, such as a link's `(target)`.
    """
    if _PLAIN.fullmatch(text):
        return text
    if _UNSENDABLE.search(text):
        raise LayoutError("A value holds a character that cannot be shown.")
    text = text.strip()
    lines = [_line(line, starts_line or n > 0) for n, line in enumerate(_NEWLINE.split(text))]
    written = _LINE_BREAK.join(line or _SPACE for line in lines) if text else ""
    if len(lines) > 1 and written.count("\\") > 2 and _DOCUMENT.search(text):
        raise LayoutError("A value is itself Markdown, which cannot be read once it is escaped.")
    return re.sub(r"\[([\w ,.-]++)\]$", r"\\[\1\\]", written) if is_open_ended else written


def stacked(texts: Sequence[str]) -> str:
    """Join outputs. A rule keeps two lists apart, which a renderer would run into one."""
    is_list = [isinstance(text, Markdown) and text.startswith(("- ", "1. ")) for text in texts]
    return SEPARATOR.join(
        f"---{SEPARATOR}{text}" if n and is_list[n - 1] and is_list[n] else text
        for n, text in enumerate(texts)
    )


def woven(parts: Sequence[str]) -> str:
    """Join a reply's own words, at the even positions, with what fills the gaps between them."""
    texts = list(parts)
    found = _PLACE.finditer("\0".join(words.replace("\0", " ") for words in parts[::2]))
    places = (place.lastgroup for place in found for _ in range(place[0].count("\0")))
    for n, place in zip(range(1, len(parts), 2), places, strict=True):
        before, text, after = texts[n - 1 : n + 2]
        if not isinstance(text, Markdown):
            continue
        ends_code = {"fence": "`", "span": "[`\r\n]"}.get(place or "")
        if ends_code and text.source and not re.search(ends_code, text.source):
            texts[n] = text.source  # Code shows a backslash, and needs none.
        elif place != "fence" and _OPENS_BLOCK.match(text):
            after = re.sub(r"\A[.,;]?(?:\s++|\Z)", "", after)
            texts[n - 1] = before.rstrip() + SEPARATOR * bool(n > 1 or before.strip())
            texts[n + 1] = SEPARATOR * bool(after or n + 2 < len(parts)) + after
        else:
            # After `<` or `]`, a value could complete a tag or a link.
            texts[n - 1] = re.sub(r"(?<!\\)[<\]\\]\Z", r"\\\g<0>", before)
            texts[n] = (
                BARE_PIPE.sub("%7C", text.replace(_LINE_BREAK, " ")) if place == "row" else text
            )
    return "".join(texts)


def _line(line: str, is_start: bool) -> str:
    words = line.strip()
    written = _URL_OR_MARKUP.sub(_as_text, words)
    if margin := line[: len(line) - len(line.lstrip())]:
        return _SPACE * len(margin.expandtabs(4)) + written
    if is_start and (start := _BLOCK_START.match(written)):
        return f"{start[0]}\\{written[start.end() :]}"
    return written


def _as_text(found: re.Match[str]) -> str:
    url = found.groupdict().get("url")
    if url is None:
        return found["inert"] or f"\\{found[0]}"
    # A backslash in a bare address, or right after it, would become part of the link.
    read = url + ";" * found.string.startswith(";", found.end())  # It may complete an entity.
    is_plain = found["ends_word"] is not None and _MARKUP.sub(_as_text, read) == read
    if is_plain:
        return url
    return f"`{url}`" if found["www"] else f"<{url}>"  # Angle brackets need a scheme.
