"""The rules, in order, by which a result may go unread. The last two are left to `review`."""

from langchain_core.messages import ToolCall

from ddr_middleware import _upstream
from ddr_middleware._checks.plain import plainness
from ddr_middleware._checks.question import Question
from ddr_middleware._checks.stated import stated_success
from ddr_middleware._options import Options
from ddr_middleware._results.text import text_of
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import Record, RoundFacts
from ddr_middleware._stored import Confirmed, Reason, without_ours

# Why a result may pass, or the question that has yet to settle that.
Ground = Confirmed | Question


def as_shown(record: Record, options: Options) -> Declined | Confirmed | None:
    """Judge a result that somebody reads whole. It needs no confirmation, only no failure."""
    stated = stated_success(record, options)
    if stated is False:
        return Declined(Reason.FAILED, record.tool)
    return Confirmed.STATED if stated else None


def as_hidden(record: Record, round_: RoundFacts, options: Options) -> Declined | Ground:
    """Judge a result that nobody reads whole."""
    if stated := as_shown(record, options):
        return stated
    call, description = as_asked(record, round_, options)
    result, tool = record.result, round_.tools.get(record.tool)
    # LangChain gives an empty list as no content, just as MCP gives `None`.
    is_list = result.content == [] and not (_upstream.mcp_source(tool) and result.artifact is None)
    text = "[]" if is_list else text_of(result)
    kind = None if text is None else plainness(text, call["args"])
    if kind == "plain":
        return Confirmed.PLAIN
    return Question(
        call=call,
        description=description,
        text=str(result.text) if text is None else text,
        has_media=text is None,
        is_silent=kind == "silent",
    )


def as_asked(record: Record, round_: RoundFacts, options: Options) -> tuple[ToolCall, str]:
    """The call as its tool got it, and that tool's description."""
    arguments = record.call["args"]
    given = without_ours(arguments) if options.trigger == "argument" else arguments
    description = getattr(round_.tools.get(record.tool), "description", "")
    return ToolCall(name=record.tool, args=given, id=record.call["id"]), description
