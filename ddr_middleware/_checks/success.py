"""The rules, in order, by which a result may go unread. The last two are left to `review`."""

from collections.abc import Iterable

from langchain_core.messages import ToolCall

from ddr_middleware import _upstream
from ddr_middleware._checks.plain import plainness
from ddr_middleware._checks.question import Ground, Question
from ddr_middleware._checks.stated import stated_success
from ddr_middleware._options import Options
from ddr_middleware._results.text import text_of
from ddr_middleware._round.facts import Fate, Receipt, Round
from ddr_middleware._round.safety import Declined, flaws
from ddr_middleware._stored import Confirmed, Reason, without_ours


def as_shown(receipt: Receipt, options: Options) -> Declined | Confirmed | None:
    """Judge a result that somebody reads whole. It needs no confirmation, only no failure."""
    stated = stated_success(receipt, options)
    if stated is False:
        return Declined(Reason.FAILED, receipt.tool)
    return Confirmed.STATED if stated else None


def as_hidden(receipt: Receipt, round_: Round, options: Options) -> Declined | Ground:
    """Judge a result that nobody reads whole."""
    if stated := as_shown(receipt, options):
        return stated
    call, description = as_asked(receipt, round_, options)
    result, tool = receipt.result, round_.tools.get(receipt.tool)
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


def flaw_as_source(receipt: Receipt, options: Options) -> Declined | None:
    """Why a lookup may not take its arguments from a result, if anything speaks against it."""
    if flaw := next(flaws(receipt), None):
        return flaw
    if receipt.fate is Fate.NEVER_RAN:
        return Declined(Reason.NOT_RUN, receipt.tool)
    judged = None if receipt.was_passed else as_shown(receipt, options)
    return judged if isinstance(judged, Declined) else None


def all_or_declined(judged: Iterable[Ground | Declined | None]) -> list[Ground] | Declined:
    grounds = []
    for ground in filter(None, judged):
        if isinstance(ground, Declined):
            return ground
        grounds.append(ground)
    return grounds


def as_asked(receipt: Receipt, round_: Round, options: Options) -> tuple[ToolCall, str]:
    """The call as its tool got it, and that tool's description."""
    arguments = receipt.call["args"]
    given = without_ours(arguments) if options.trigger == "argument" else arguments
    description = getattr(round_.tools.get(receipt.tool), "description", "")
    return ToolCall(name=receipt.tool, args=given, id=receipt.call["id"]), description
