"""Keeps a value text in Markdown. People also read it unrendered, so it escapes only what acts."""

import re

LINE_BREAK = "  \n"

_SPACE = "\N{NO-BREAK SPACE}"  # Unlike a space, it neither starts code nor ends a paragraph.
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_NEWLINE = re.compile(r"\r\n?|\n")
_URL = re.compile(r"https?://[\w/.~?=&#:+@,%*-]++", re.ASCII)
_MARKUP = re.compile(
    r"""
      (?P<inert>
        \[[^\W_](?:[^\W_]|[ ,.-]|(?<=[^\W_])_)++\]  # [URGENT]: a target after it is escaped
      | (?<=[^\W_])_++                              # snake_case cannot open an emphasis
      | (?<![^\ /(])~(?=[^\W_])                     # ~5 min cannot close a strike-through
      | (?<=\ )\*(?=\ ) | <=?\d*+(?=\ )             # 2 * 3 < 7
      )
    | [`*_~<|\[\]] | (?<=\])[(:] | &(?=\#?\w++;) | \\(?=[!-/:-@\[-`{-~]|$)
    """,
    re.VERBOSE,
)
# Where a backslash stops a heading, quote, list, rule or underline.
_BLOCK_START = re.compile(
    r"[0-9]{1,9}(?=[.)](?:\s|$)) | (?= > | (?:\#++|[-+])(?:\s|$) | [-=:\s]++$ )", re.VERBOSE
)


class LayoutError(ValueError):
    """Data cannot be laid out without loss."""


def escaped(text: str, *, starts_line: bool = False, is_open_ended: bool = False) -> str:
    """Write text so that it renders as itself, within one paragraph.

    Args:
        text: The text. Space around it is dropped, as a renderer would drop it.
        starts_line: Whether it may stand first on its line.
        is_open_ended: Whether anything may follow it, such as a link's `(target)`.
    """
    if _UNSENDABLE.search(text):
        raise LayoutError("A value holds a character that cannot be shown.")
    text = text.strip()
    lines = [_line(line, starts_line or n > 0) for n, line in enumerate(_NEWLINE.split(text))]
    written = LINE_BREAK.join(line or _SPACE for line in lines) if text else ""
    if written != text and _URL.fullmatch(text):
        return f"<{text}>"  # In a bare address, a backslash would become part of the link.
    return re.sub(r"\[([\w ,.-]++)\]$", r"\\[\1\\]", written) if is_open_ended else written


def _line(line: str, is_start: bool) -> str:
    words = line.strip()
    written = _MARKUP.sub(lambda found: found["inert"] or f"\\{found[0]}", words)
    if margin := line[: len(line) - len(line.lstrip())]:
        return _SPACE * len(margin.expandtabs(4)) + written
    if is_start and (start := _BLOCK_START.match(written)):
        return f"{start[0]}\\{written[start.end() :]}"
    return written
