"""`ddr demo`: the same requests with and without the middleware."""

import argparse
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.errors import GraphRecursionError

from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware._stored import follow_up_of
from ddr_middleware.cli._demo_scenes import SYSTEM_PROMPT, Scene, scenes, tools, write_samples
from ddr_middleware.cli._demo_table import SIMULATED_SPEED, comparison, is_model_call
from ddr_middleware.cli._models import explain, load_model
from ddr_middleware.cli._terminal import CommandError, one_line
from ddr_middleware.tools import OpenFileTool

_LINE_LIMIT = 64
_CALLS_LIMIT = 160  # So that the request for a direct return is seen whole.
_STEP_LIMIT = 20
_ADVICE_TO_A_MODEL = re.compile(r" [^.]+, or tell the user\.$")

_SCRIPTED = """\
A made-up rail agent gets each request without and with the middleware. The agent and its tools are
real; the model is scripted, and chooses well. Only a "model" line costs a model call."""
_ESTIMATES = f"Tokens are estimates, at four characters each. {SIMULATED_SPEED}"
_PRICE = """\
Tokens include what the middleware adds to every request, so a turn that skips no call is a loss.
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
        runs = {scene.label: _show(scene, folder, model, arguments) for scene in scenes(document)}
    print(f"\n{comparison(runs, timed=model is None)}\n")
    print(*([] if model else [_ESTIMATES]), _PRICE, sep="\n")


def _show(
    scene: Scene, folder: Path, model: BaseChatModel | None, arguments: argparse.Namespace
) -> tuple[list[BaseMessage], list[BaseMessage]]:
    try:
        with _middleware_log() as records:
            bare, ours = (_play(scene, folder, model, direct=direct) for direct in (False, True))
    except GraphRecursionError as error:
        raise CommandError(
            f"{arguments.model} kept calling tools, and never answered {scene.question!r}."
        ) from error
    except Exception as error:
        if model is None:
            raise
        raise CommandError(explain(error, arguments.model, arguments.base_url)) from error
    notes = (f"({one_line(record.getMessage())})" for record in records)
    print(f"\n> {one_line(scene.question)}")
    print("  Without the middleware", *_trace(bare), sep="\n    ")
    options = "".join(f", `{name}`" for name in scene.options)
    print(f"  With it{options}", *_trace(ours), *notes, sep="\n    ")
    return bare, ours


def _copy(given: Path, folder: Path) -> str:
    """Copy the user's file, so that a model cannot open its neighbours, and give the copy's path.

    It is tried first, so that a bad one is an error and not a demo of recovery.
    """
    try:
        file = given.resolve(strict=True)
    except (OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise CommandError(f"Cannot open {given}: {cause}.") from error
    result = OpenFileTool(root=file.parent).invoke(
        {"type": "tool_call", "name": "open_file", "args": {"path": file.name}, "id": "check"}
    )
    if result.status == "error":
        raise CommandError(_ADVICE_TO_A_MODEL.sub("", result.text))
    copy = folder / file.name
    if copy.exists():  # One of the samples has that name.
        copy = folder / "yours" / file.name
        copy.parent.mkdir()
    return shutil.copyfile(file, copy).relative_to(folder).as_posix()


@contextmanager
def _middleware_log() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger("ddr_middleware"), BufferingHandler(_STEP_LIMIT)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _play(
    scene: Scene, folder: Path, model: BaseChatModel | None, *, direct: bool
) -> list[BaseMessage]:
    agent = create_agent(
        model or scene.scripted_model(direct=direct),
        tools(folder),
        system_prompt=SYSTEM_PROMPT,
        middleware=[DirectReturnMiddleware(**scene.options)] if direct else [],
    )
    state = agent.invoke(
        {"messages": [HumanMessage(scene.question)]}, {"recursion_limit": _STEP_LIMIT}
    )
    return list(state["messages"])


def _trace(messages: Sequence[BaseMessage]) -> Iterator[str]:
    for message in messages[1:]:
        if message.name not in ("return_direct", "run_steps") or _is_error(message):
            text = ", ".join(_calls(message)) or message.text
            limit = _CALLS_LIMIT if "return_direct(" in text else _LINE_LIMIT
            yield f"{_speaker(message):<7}{one_line(text, limit)}"


def _is_error(message: BaseMessage) -> bool:
    return isinstance(message, ToolMessage) and message.status == "error"


def _speaker(message: BaseMessage) -> str:
    if not isinstance(message, AIMessage):
        return "tool"
    if is_model_call(message):
        return "model"
    return "direct" if is_direct_return(message) else "follow" if follow_up_of(message) else "step"


def _calls(message: BaseMessage) -> Iterator[str]:
    if isinstance(message, AIMessage):
        yield from (_spelled(call["name"], call["args"]) for call in message.tool_calls)
        for call in message.invalid_tool_calls:
            yield f"an invalid call to {call['name']}: {call['args']}"


def _spelled(name: str, arguments: dict[str, Any]) -> str:
    if name == "run_steps":
        # Shown as the calls that it stands for, unless a model has garbled it.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            steps = (_spelled(s["tool"], json.loads(s["args"])) for s in arguments["steps"])
            return f"run_steps({', '.join(steps)})"
    listed = (json.dumps(value, ensure_ascii=False) for value in arguments.values())
    return f"{name}({', '.join(listed)})"
