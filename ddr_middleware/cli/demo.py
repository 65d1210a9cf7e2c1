"""`ddr demo`: the same requests with and without the middleware."""

import argparse
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langgraph.errors import GraphRecursionError

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.cli._demo_scenes import SYSTEM_PROMPT, Scene, scenes, tools, write_samples
from ddr_middleware.cli._demo_table import SECONDS_PER_CALL, TOKENS_PER_SECOND, comparison
from ddr_middleware.cli._models import explain, load_model
from ddr_middleware.cli._terminal import CommandError, one_line
from ddr_middleware.measure._eval.grading import MISSED_REASONS
from ddr_middleware.measure._trace_events import Event, read_events
from ddr_middleware.tools import OpenFileTool

_LINE_LIMIT = 70
_CALLS_LIMIT = 160  # So that the request for a direct return is seen whole.
_STEP_LIMIT = 20
_ADVICE_TO_A_MODEL = re.compile(r" [^.]+, or tell the user\.$")

_CONFIRMED = {
    "checked": "(Checked: a short model call confirmed the result.)",
    "remembered": "(Remembered: checks confirmed results like this one, so no call was needed.)",
}

_SCRIPTED = """\
A made-up rail agent gets each request without and with the middleware. The agent and its tools are
real; the model is scripted, and both chooses and checks well. A "model" line is a full model call.
A "check" line is a short one, which reads a result that the user will not see."""
_ESTIMATES = f"""\
Tokens are estimates, at four characters each. Time is simulated:
{SECONDS_PER_CALL} s for each model call, and {TOKENS_PER_SECOND} output tokens a second."""
_PRICE = """\
Time and tokens include the checks, and what the middleware adds to every request. So a turn that
skips no call is a loss. Unlike a full call, a check does not grow with the conversation.
Try your own file with `ddr demo FILE`, and find your own agent's saving with `ddr audit`."""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="see a direct return, with no key and no network",
        description="Run the same requests with and without the middleware.",
    )
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="a text file (default: a timetable)"
    )
    parser.add_argument("--model", metavar="PROVIDER:NAME", help="a real model, not the script")
    parser.add_argument("--base-url", metavar="URL", help="the address of that model's server")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.base_url and not arguments.model:
        raise CommandError("--base-url needs --model provider:name.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        document = write_samples(folder).name
        if arguments.file:
            document = _copy(arguments.file, folder)
        model = load_model(arguments.model, arguments.base_url) if arguments.model else None
        print(f"The model is {arguments.model}; the railway is made up." if model else _SCRIPTED)
        try:
            runs = {scene.label: _show(scene, folder, model) for scene in scenes(document)}
        except Exception as error:
            if model is None:
                raise
            if isinstance(error, GraphRecursionError):
                raise CommandError(
                    f"{arguments.model} kept calling tools, and never answered."
                ) from error
            raise CommandError(explain(error, arguments.model, arguments.base_url)) from error
    print(f"\n{comparison(runs, timed=model is None)}\n")
    print(*([] if model else [_ESTIMATES]), _PRICE, sep="\n")


def _copy(given: Path, folder: Path) -> str:
    """Copy the user's file, so that a model cannot open its neighbours, and return the new path.

    It is tried first, so that a bad one is an error and not a demo of recovery.
    """
    try:
        file = given.resolve(strict=True)
    except (OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise CommandError(f"Cannot open {given}: {cause}.") from error
    result = OpenFileTool(root=file.parent, hidden=True).invoke(
        {"type": "tool_call", "name": "open_file", "args": {"path": file.name}, "id": "check"}
    )
    if result.status == "error":
        raise CommandError(_ADVICE_TO_A_MODEL.sub("", result.text))
    copy = folder / file.name
    if copy.exists():  # One of the samples has that name.
        copy = folder / "yours" / file.name
        copy.parent.mkdir()
    return shutil.copyfile(file, copy).relative_to(folder).as_posix()


def _show(
    scene: Scene, folder: Path, model: BaseChatModel | None
) -> tuple[list[Event], list[Event]]:
    print(f"\n> {one_line(scene.question)}")
    notes = _Notes()

    def play(script: Sequence[object], *middleware: DirectReturnMiddleware) -> list[Event]:
        agent = create_agent(
            model or scene.scripted_model(script),
            tools(folder),
            system_prompt=SYSTEM_PROMPT,
            middleware=middleware,
        )
        state = agent.invoke(
            {"messages": [{"role": "user", "content": scene.question}]},
            {"recursion_limit": _STEP_LIMIT, "callbacks": [notes]},
        )
        return read_events(state["messages"])[1:]

    bare, ours = play(scene.bare), play([scene.ours], scene.middleware)
    if scene.shows_bare:
        print("  Without the middleware", *_lines(bare), sep="\n    ")
    print(f"  {scene.heading}", *_lines(ours), *notes.lines, sep="\n    ")
    return bare, ours


def _lines(events: Sequence[Event]) -> Iterator[str]:
    for event in events:
        text = ", ".join(event.calls) or event.text
        limit = _CALLS_LIMIT if "return_direct(" in text else _LINE_LIMIT
        yield f"{'tool' if event.kind == 'failure' else event.kind:<7}{one_line(text, limit)}"


class _Notes(BaseCallbackHandler):
    """Puts the middleware's own events into words."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def on_custom_event(self, name: str, data: Any, **kwargs: Any) -> None:
        if data["reason"]:
            tool = f" ({data['tool']!r})" if data["tool"] else ""
            reason = MISSED_REASONS[data["reason"]]
            self.lines.append(one_line(f"(Handed to the model: {reason}{tool}.)"))
        elif data.get("confirmed") in _CONFIRMED:
            self.lines.append(_CONFIRMED[data["confirmed"]])
