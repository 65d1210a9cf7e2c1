"""Turning text from outside into one plain line."""

import html
import re
import unicodedata

_ELEMENTS = (
    "a|abbr|article|aside|b|big|blockquote|body|br|button|center|cite|code|dd|del|details|div|dl|dt|"
    "em|embed|figcaption|figure|font|footer|form|h[1-6]|head|header|hr|html|i|iframe|img|input|ins|"
    "kbd|label|li|link|main|mark|meta|nav|object|ol|p|pre|s|script|section|small|span|strong|style|"
    "sub|summary|sup|svg|table|tbody|td|th|thead|time|title|tr|u|ul|video|wbr"
)
_UNSEEN_HTML = re.compile(r"<!--.*?-->|<(script|style)\b.*?</\1\s*>", re.IGNORECASE | re.DOTALL)
# Known elements only, so that "vector<int>" and "a<b and c>d" survive.
_TAG = re.compile(rf"</?({_ELEMENTS})(?:\s[^<>=]*=[^<>]*|\s*/?)>", re.IGNORECASE)
_EXPONENT = re.compile(r"<sup\b[^<>]*>(?=(?:[-+−]|&minus;|&#8722;)?\d)", re.IGNORECASE)
_BREAKS = re.compile(r"br|hr|p|div|li|d[dt]|t[dhr]|h[1-6]|blockquote|section", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,32};")
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\( ?(?:[a-z]+:|[/#]|www\.)(?:[^()]|\([^()]*\))*\)")
_EMPHASIS = re.compile(
    r"(?<![\w*`])(\*{1,3}|`{1,3}|~~)(?![\s*`])(.{1,200}?)(?<![\s*`])\1(?![\w*`])"
)
_HEADING = re.compile(r"(?<!\S)#{2,6} |^# ")
_SCHEME = re.compile(r"(?:https?|ftp)://", re.IGNORECASE)
# What a renderer would still act on: a tag with attributes, an autolink, a script or a comment.
_LIVE_BRACKET = re.compile(
    r"<(?=[a-z][^<>]*=|[a-z][\w+.-]+:(?!:)|[^\s<>]+@|script|style|textarea|[!?])", re.IGNORECASE
)
_MAX_HTML = 5000
_JOINERS = "\u200c\u200d"  # Invisible, but part of Persian and Indic spelling, and of emoji.


def from_html(text: str) -> str:
    """The text that a piece of HTML shows."""
    text = _UNSEEN_HTML.sub(" ", text[:_MAX_HTML])
    text = _EXPONENT.sub("^", text)  # Without its tags, 10<sup>3</sup> would read 103.
    text = _TAG.sub(_in_place_of, text)
    # Only whole entities: html.unescape alone reads "?a=1&copy=2" as holding a copyright sign.
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def from_markup(text: str) -> str:
    """The words of text that may hold HTML or Markdown."""
    text = _MARKDOWN_LINK.sub(r"\1", _visible(from_html(text)))
    return _HEADING.sub("", _EMPHASIS.sub(r"\2", text))


def one_line(text: str, limit: int) -> str:
    """Plain text as one line of at most `limit` characters, with no live link or control code."""
    text = _visible(text[: limit * 10])  # The patterns never see more than a bounded amount.
    while _SCHEME.search(text):
        text = _SCHEME.sub("", text)
    text = " ".join(_LIVE_BRACKET.sub("< ", text).replace("](", "] (").split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def plain_text(text: str, limit: int) -> str:
    """The same for text of unknown form, whose markup is removed first."""
    return one_line(from_markup(text), limit)


def _in_place_of(tag: re.Match[str]) -> str:
    # A bare tag that opens nothing is being talked about, as in "the <div> element".
    name, before, after = tag[1], tag.string[: tag.start()], tag.string[tag.end() :]
    opens = re.match(r"\w|<", after) or f"</{name.lower()}>" in after.lower()
    ends_line = name.lower() == "br" and before[-1:].strip()
    if tag[0] == f"<{name}>" and not opens and not ends_line:
        return tag[0]
    return " " if _BREAKS.fullmatch(name) else ""


def _visible(text: str) -> str:
    return " ".join("".join(filter(_is_visible, text)).split())


def _is_visible(character: str) -> bool:
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs")
    return not hidden or character.isspace() or character in _JOINERS
