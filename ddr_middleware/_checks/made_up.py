"""Finds an identifier in a reply that the model cannot have known when it wrote it."""

import re
from collections.abc import Iterator

from langchain_core.messages import AIMessage

from ddr_middleware._results.fields import walk
from ddr_middleware._results.placeholders import BRACES
from ddr_middleware._round.facts import Round
from ddr_middleware._stored import CHAIN_NAME, REPLY_ARGUMENT

_LETTER = r"[^\W\u2e80-\uffff]"  # Scripts that write no spaces would join a sentence to a number.
_TOKEN = re.compile(
    rf"""
      (?: https?:// | www\. | [a-z\d-]{{1,63}}+\.[a-z][a-z.]{{1,63}}+/ ) [^\s<>()\[\]\0]* [\w/]
    | [\w.+-]{{1,64}}+ @ \w++ (?:[.-]\w++)++
    | {_LETTER}++ (?:[-/]{_LETTER}++)*+
    """,
    re.VERBOSE,
)
# An address, letters with digits, or groups of digits that are no date, as in a phone number.
_IS_IDENTIFIER = re.compile(
    r".*[@.]|(?=.*\d).*[^\W\d]|(?!(?:\d\d?|\d{4})[-/]\d\d?[-/](?:\d\d?|\d{4})$)\d++(?:[-/]\d++){2}"
)
# A number with its unit, as in "9am-5pm", "3rd", "16GB" and "2-night".
_QUANTITY = re.compile(
    r"(?:\d{1,3}+(?:[a-z]{1,4}+(?:\d\d[a-z]?)?|[AP]M|[KMGT]B|k?Wh?)?(?:[-/]|$)){1,2}+[a-z/-]*+"
)
# What could be a word, a range or an amount, were it not called a reference or the like.
_INTRODUCED = re.compile(
    r"""
      \b(?i: ref\.? | reference | code | id | number | pnr | seat ) (?:\ is|\ no\.)?+ [ :\#*`]{1,6}+
      ( [A-Z]{2,5}+[ .]\d{3,}+ | [A-Z]{5,}+ | \d++[a-j]++ | \d{3,}+[-/]\d{3,}+ ) (?![\w/-])
    | \b(?i: invoice | order | ticket | booking ) [ :\#*`]{1,6}+ ( \d{4,}+[-/]\d{3,}+ )
    """,
    re.VERBOSE,
)
_MAX_IDENTIFIERS = 50  # Each is searched for in the whole conversation.


def has_made_up_identifier(round_: Round, signal_name: str) -> bool:
    """Whether a reply holds an identifier that is in no message, argument or result."""
    unknown = {
        token: re.compile(rf"(?<![a-z0-9]){_spelling(token)}(?![a-z0-9])", re.IGNORECASE)
        for reply in round_.replies
        for token in _identifiers(BRACES.sub("\0", reply))
    }
    for text in _sources(round_, signal_name) if 0 < len(unknown) <= _MAX_IDENTIFIERS else ():
        unknown = {token: found for token, found in unknown.items() if not found.search(text)}
        if not unknown:
            break
    return bool(unknown)


def _identifiers(reply: str) -> set[str]:
    tokens = set(_TOKEN.findall(reply))
    evident = {t for t in tokens if _IS_IDENTIFIER.match(t) and not _QUANTITY.fullmatch(t)}
    return evident | {"".join(groups) for groups in _INTRODUCED.findall(reply)}


def _spelling(token: str) -> str:
    return r"\W?".join(map(re.escape, token.split()))  # "QT 5512" may stand for "QT-5512".


def _sources(round_: Round, signal_name: str) -> Iterator[str]:
    """The conversation's texts, latest first. No reply is among them, or it would be its own."""
    head, last = round_.head, round_.exchanges[-1]
    end = last.index + 1 + len(last.following)
    for message in reversed(head.conversation[:end] if round_.sent is None else round_.sent):
        if message.id != head.message.id or message.type != "ai":  # It wrote that with the reply.
            yield message.text.replace("\\n", " ")
        for call in message.tool_calls if isinstance(message, AIMessage) else ():
            if call["name"] not in (signal_name, CHAIN_NAME):
                values = (v for at, v in walk(call["args"]) if at[:1] != (REPLY_ARGUMENT,))
                yield " ".join(str(v) for v in values if not isinstance(v, dict | list))
    yield round_.system
