"""The plain signs that a call failed. Anything subtler is for a model's check to find."""

import re

from langchain_core.messages import ToolMessage

from ddr_middleware._results.fields import read
from ddr_middleware._results.text import excerpt, spaced
from ddr_middleware._stored import has_reliable_status
from ddr_middleware._upstream import mcp_structured_content

_ENDS_LENGTH = 12_000  # How much of a long text is read, half at each end.
_LINE_LENGTH = 300
_FIRST_LINES, _LAST_LINES = 3, 8
_REMARK_LENGTH = 300  # Up to here a text may be the tool's own remark, and not a document.
_NESTING_LIMIT = 16  # An MCP envelope inside another takes ten levels.


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.VERBOSE | re.IGNORECASE)


_ERROR = r"""(?: error | fatal | exception | failure | failed | erreur | échec | fehler | errore?
    | erro | błąd | ошибка | خطأ | 错误 | エラー | 오류 )"""
_EXCEPTION = r"(?: [\w.]*? \w\w (?-i:Error|Exception) | \w++ \.exceptions\. \w++ )"
_FIRST_LINE = _pattern(rf"""
    \W*+ (?: (?: {_ERROR} | {_EXCEPTION} ) (?: \W*+$ | [.(] | \ \d | \ \w++= )
           | {_ERROR} \ (?: on | from | while | when | during | in\ [\w.]++[(:] )  (?!\w)
           | error \ (?!handling|reporting|logging|tracking) \w+ing\b
           | an\ (?:\w++\ )?error\ occurred | (?:failed|unable)\ to\b | (?!0)\w++\ failed \W*+$
           | (?: http\S*+ | status[ _]code: | response\ \[ ) \ ?[45]\d\d\b
           | [45]\d\d \W{{1,3}} (?:bad|unauth|forbidden|not|too|internal|service|gateway) )
""")
# A label with no indent, as in "KeyError: …", "[ERROR] …" and "main.c:4: error: …".
_ERROR_LABEL = _pattern(rf"""
    (?!\s|except\ |class\ ) \W*+
    (?: \d[\d:.,/+TZ -]{{7,40}}+ | \S++(?<=:)\  | \w++\ (?:\w++\ )? )??
    (?: (?:\w+_)?{_ERROR} | {_EXCEPTION} ) (?:\[\w++\])? \** (?: \ ?[:：] | [\]>] | \ -\  )
    (?! \** \ *+ (?: 0 | null | none | false | \[\] | '' | "" )? $ )
""")
_MACHINE_REPORT = _pattern(r"""
    ^traceback\ \(most\ recent | ^exception\ in\ thread | \ panicked\ at\  | ^goroutine\ \d++\ \[
  | ^\s*+ at\ .*? [a-z] (?: (?::\d++)++\)? | :line\ \d++ ) $
  | \b (?: exit | exited\ with | exit\ with ) \ (?:code|status) :? \ -?[1-9]
  | :\ (?: command\ not\ found | no\ such\ file\ or | permission\ denied )
  | ^(?:\{\s*+)? ["']? (?:ok|success) ["']? :\ ?false\b
""")
# The first sentence of a remark says that the call failed, timed out or found nothing.
_BAD_NEWS = _pattern(r"""
    (?<!\b0\ ) (?<!\bno\ ) (?<!\bnone\ ) \b failed \b (?!:\ 0)
  | \b (?: timed\ out | unable\ to | could(?:\ not|n't) | went\ wrong | unavailable | unreachable
         | not\ (?:found|allowed|available|responding) | does(?:\ not|n't)\ exist
         | denied | declined | refused | rejected | forbidden | unauthori[sz]ed | limit\ exceeded
         | (?:service|server|api)\ (?:is\ )?down ) \b
  | ^\W*+ (?: sorry[,.!] | cannot\b | invalid\b | insufficient\b | 0\ (?:results|matches)
            | (?:no|nothing)\ (?!.*(?:error|failure|problem|issue|warning))
              (?:.*\ )? (?:found|match(?:es|ed|ing)?|results?) \b )
""")
_LAST_WORDS = _pattern(r"""
    ^(?!no\ |without\ ) \w++\ error \W*+$ | \b (?:use|try) \ (?:another|a\ different) \ tool\b
  | \b try\ again\ later | \b (?:use|try|call) \ [a-z]++_\w++ \ instead
""")
# Somebody else's words, a supposition or an address, in which bad news is not the tool's.
_ASIDE = _pattern(r"""(?<=\ )["“][^"”]*+["”] | \bif\ [^,.]*+ | \S*/\S*+ | ^(?:\#|todo:).*+""")
# A report of an act, whose object may well be a failure: "Deleted 3 failed jobs."
_ACT_DONE = _pattern(r"""
    (?! .* (?: [,;:] | \b(?:but|and|not)\b ) )
    (?: (?!failed|denied|declined|refused|rejected) \w\w+ed \ (?:\d|the\b) | .*\bsuccessfully\b )
""")
_SENTENCE_END = re.compile(r"[.!?]\s")
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")

# Names of fields, as `spaced` spells them.
_ERROR_FIELD = _pattern(r"""
    (?:is\ ?|has\ )? (?:err|errors?|exception) (?:\ ?(?:message|msg|code|type|details?))?
  | traceback | failed | timed\ out
""")
_SUCCESS_FIELD = _pattern(r"(?:is\ )? (?: ok | success(?:ful)? | succeeded | found ) | status")
_EXIT_FIELD = _pattern(r"(?:exit|return) \ ?code")
_OUTCOME_FIELD = _pattern(r"status (?:\ ?code)? | result | outcome")
_ENVELOPE_FIELD = _pattern(
    r"results? | response | output | stdout | stderr | data | json | resource"
)
_TEXT_FIELD = _pattern(r"text | content | body | message | msg | detail")
_NO_ERROR = _pattern(r"| none | null | false | 0 | ok | success | no\ errors? | -?\d*+\.\d.*+")
_BAD_OUTCOME = _pattern(r"error(?:ed)? | fail(?:ed|ure)? | timeout | [45]\d\d")


def looks_failed(message: ToolMessage) -> bool:
    """Tell whether a tool's result plainly says that the call failed.

    The plain signs are an error status, a leading `Error:`, a traceback, `{"ok": false}`, an
    `error` field that holds something, and a short text which says that the call failed, timed out
    or found nothing. A tool with `status_is_reliable` is judged by its status alone.

    Args:
        message: The result to judge. MCP's structured content is read too.

    Returns:
        Whether there is such a sign. `False` does not mean that the call did what was asked.

    Example:
        ```python
        DirectReturnMiddleware(failed=lambda m: looks_failed(m) or "Sold out" in m.text)
        ```
    """
    if message.status == "error" or has_reliable_status(message):
        return message.status == "error"
    blocks = [message.content] if isinstance(message.content, str) else message.content
    parts = [block.get("text", block) if isinstance(block, dict) else block for block in blocks]
    return any(_fails(part, 0) for part in [*parts, mcp_structured_content(message)])


def _fails(value: object, depth: int) -> bool:
    if depth > _NESTING_LIMIT:
        return False
    if isinstance(value, str):
        data = read(value)
        return (
            _fails(data, depth + 1) if isinstance(data, dict | list | str) else _text_fails(value)
        )
    if isinstance(value, dict):
        return any(_field_fails(key, value, depth + 1) for key in value)
    if isinstance(value, list) and value:
        is_false_and_why = len(value) == 2 and value[0] is False and not isinstance(value[1], bool)
        # One failed row among others is content, but each text block speaks for the tool.
        has_blocks = any(isinstance(item, dict) and item.get("type") == "text" for item in value)
        failures = (_fails(item, depth + 1) for item in value)
        return is_false_and_why or (any(failures) if has_blocks else all(failures))
    return False


def _field_fails(key: object, record: dict[object, object], depth: int) -> bool:
    name, value = spaced(str(key)), record[key]
    is_nested = isinstance(value, dict | list)
    word = "" if is_nested else str(getattr(value, "spelling", value)).strip()
    if _ERROR_FIELD.fullmatch(name):
        return bool(value) if is_nested else not _NO_ERROR.fullmatch(word)
    if _EXIT_FIELD.fullmatch(name):
        return word.lstrip("-").isdigit() and word != "0"
    if _SUCCESS_FIELD.fullmatch(name) and word.lower() == "false":
        return True
    if _OUTCOME_FIELD.fullmatch(name) and _BAD_OUTCOME.fullmatch(word):
        return name != "result" or not word.isdigit()  # A result of 404 may be a sum.
    # The text of a record with an id is somebody's note or mail, and not the tool's own.
    is_own_text = _TEXT_FIELD.fullmatch(name) and (
        "id" not in record or record.get("type") == "text"
    )
    is_wrapper = _ENVELOPE_FIELD.fullmatch(name) or (is_nested and len(record) == 1)
    if name == "status" and isinstance(value, str):
        return _text_fails(spaced(value))
    return bool(is_own_text or is_wrapper) and _fails(value, depth)


def _text_fails(text: str) -> bool:
    """Only the two ends count. Further in, an error is part of a log, a listing or a program."""
    text = _COLOUR.sub("", excerpt(text, _ENDS_LENGTH)).replace("’", "'").lstrip("\ufeff").strip()
    lines = [line[:_LINE_LENGTH].rstrip() for line in text.splitlines() if line.strip()]
    ends = lines[:_FIRST_LINES] + lines[_FIRST_LINES:][-_LAST_LINES:]
    if lines and _FIRST_LINE.match(lines[0]):
        return True
    if any(_ERROR_LABEL.match(line) or _MACHINE_REPORT.search(line) for line in ends):
        return True
    if len(text) > _REMARK_LENGTH or len(lines) not in (1, 2):
        return False
    opening = _SENTENCE_END.split(_ASIDE.sub("", lines[0]))[0]
    is_bad_news = _BAD_NEWS.search(spaced(opening)) and not _ACT_DONE.match(opening)
    return bool(is_bad_news or _LAST_WORDS.search(lines[-1]))
