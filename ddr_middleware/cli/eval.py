"""`ddr eval`: does this model use direct returns well?"""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from ddr_middleware.cli._eval_text import describe
from ddr_middleware.cli._models import explain, load_model
from ddr_middleware.cli._names import load_named
from ddr_middleware.cli._plots import check_destination, save_plot
from ddr_middleware.cli._terminal import CommandError, one_line
from ddr_middleware.measure import evaluate, plot_eval
from ddr_middleware.measure._errors import MissingExtraError, ProviderError

_AGENT_FORM = "Name the agent as module:factory, such as app.agent:build"


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "eval",
        help="test how well a real model uses direct returns",
        description="Run the same tasks on a real model with no middleware, LangChain's static "
        "flag, the signal tool, the argument trigger and chains. The model's calls cost money.",
    )
    add = parser.add_argument
    add("--model", required=True, metavar="PROVIDER:NAME", help="such as openai:gpt-6-luna")
    add("--base-url", metavar="URL", help="the address of that model's server")
    add("--tasks", metavar="FILE", help="your tasks, as JSON or JSONL (default: the built-in ones)")
    add(
        "--agent",
        metavar="MODULE:FACTORY",
        help="a function of (model, middleware) that builds your agent; "
        "its tools really run, once for each task, arm and repeat",
    )
    add(
        "--arms",
        metavar="NAMES",
        help="which of static,tool,argument,chain to set against no middleware "
        "(default: all but chain)",
    )
    add("--approve", action="store_true", help="approve, and so run, calls that await human review")
    add("--repeat", type=int, default=1, metavar="N", help="runs of each task in each arm (1)")
    add("--concurrency", type=int, default=1, metavar="N", help="runs under way at once (1)")
    add(
        "--results",
        default=".",
        metavar="FILE",
        help="where to keep finished runs, to resume from (default: ddr-eval-HASH.jsonl here)",
    )
    add("--input-price", type=float, metavar="USD", help="per million input tokens")
    add("--output-price", type=float, metavar="USD", help="per million output tokens")
    add("--json", action="store_true", help="print the report as one JSON object")
    add("--plot", metavar="FILE", help="draw the differences (.png, .svg or .pdf)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    try:
        if arguments.plot:
            check_destination(arguments.plot)
        # What the user's tools print must not end up in the report.
        with redirect_stdout(sys.stderr):
            # The agent's module comes first, since it may load the keys.
            agent = None if arguments.agent is None else load_named(arguments.agent, _AGENT_FORM)
            report = evaluate(
                load_model(arguments.model, arguments.base_url),
                tasks=arguments.tasks,
                agent=agent,
                arms=arguments.arms and arguments.arms.replace(",", " ").split(),
                repeat=arguments.repeat,
                concurrency=arguments.concurrency,
                results=arguments.results,
                name=arguments.model,
                input_price=arguments.input_price,
                output_price=arguments.output_price,
                progress=_count if sys.stderr.isatty() else None,
                approve=arguments.approve,
            )
    except KeyboardInterrupt as interrupt:
        print(f"ddr: {one_line(_with_notes('interrupted.', interrupt))}", file=sys.stderr)
        return 130
    except ProviderError as error:
        cause = explain(error.__cause__ or error, arguments.model, arguments.base_url)
        raise CommandError(_with_notes(cause, error)) from error
    except (MissingExtraError, ValueError) as error:
        raise CommandError(_with_notes(str(error), error)) from error

    print(json.dumps(report.to_dict(), indent=2) if arguments.json else describe(report))
    if arguments.plot:
        save_plot(plot_eval(report), arguments.plot)
    return 0


def _with_notes(text: str, error: BaseException) -> str:
    notes = getattr(error, "__notes__", [])
    return " ".join([f"{text.removesuffix('.')}.", *notes]) if notes else text


def _count(done: int, total: int) -> None:
    """Count the runs on one line of a terminal, which whatever comes next writes over."""
    text = f"{done} of {total} runs done" if done < total else ""
    print(f"{text:30}", end="\r", file=sys.stderr, flush=True)
