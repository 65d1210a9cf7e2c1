"""`ddr audit`: what direct returns would save, from an agent's logs."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware._replay import SIGNAL_NAME
from ddr_middleware.cli._audit_text import describe
from ddr_middleware.cli._models import explain, load_model
from ddr_middleware.cli._names import load_named
from ddr_middleware.cli._plots import check_destination, save_plot
from ddr_middleware.cli._terminal import CommandError
from ddr_middleware.measure import AuditReport, audit, plot_audit
from ddr_middleware.measure._audit.judge import JudgeError
from ddr_middleware.measure._audit.run import SAMPLE_SIZE
from ddr_middleware.measure._errors import MissingExtraError, require
from ddr_middleware.measure._logs import LogReader
from ddr_middleware.measure._prices import UnknownPriceError

_PAIRS_SHOWN = 20


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "audit",
        help="work out from logs what direct returns would save",
        description="Work out what direct returns would save, from logged conversations or "
        "requests, or an export of LangSmith, Langfuse or OpenTelemetry. Only --judge uses the "
        "network.",
    )
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="JSONL, JSON, gzip, a folder, or - for stdin")
    add("--json", action="store_true", help="print the report as one JSON object")
    add("--plot", metavar="FILE", help="draw where the money goes (.png, .svg or .pdf)")
    add("--skip-bad", action="store_true", help="skip broken lines, and report how many")
    add("--encoding", metavar="NAME", help="of the logs, such as gbk (default: detected)")
    add("--middleware", metavar="MODULE:NAME", help="judge with this instance's options")
    add(
        "--pairs",
        type=int,
        default=_PAIRS_SHOWN,
        metavar="N",
        help="how many distinct shadowed answers to show beside the model's (default: %(default)s)",
    )
    add("--one-at-a-time", action="store_true", help="the agent cannot make parallel calls")
    add("--tool-name", default=SIGNAL_NAME, metavar="NAME", help="the signal's name in the log")

    add = parser.add_argument_group("prices, in USD per million tokens").add_argument
    add("--model", metavar="NAME", help="use this model's listed prices, not the logged model's")
    add("--input-price", type=float, metavar="USD", help="in place of any listed price")
    add("--output-price", type=float, metavar="USD", help="goes with --input-price")
    add("--cache", action="store_true", help="also report the costs with prompt caching")
    add("--cache-price", type=float, metavar="USD", help="of a cached token; implies --cache")

    add = parser.add_argument_group("a model in place of the estimate's rule").add_argument
    add("--judge", metavar="PROVIDER:NAME", help="send it excerpts of a sample of the answers")
    add("--sample", type=int, metavar="N", help=f"how many answers (default: {SAMPLE_SIZE})")
    add("--base-url", metavar="URL", help="the judge's server, if it is your own")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.judge and (arguments.sample is not None or arguments.base_url):
        raise CommandError("--sample and --base-url need --judge.")
    if arguments.pairs < 0:
        raise CommandError(f"--pairs must be 0 or more; got {arguments.pairs}.")
    try:
        if arguments.plot:
            check_destination(arguments.plot)
        logs = LogReader(arguments.files, skip_bad=arguments.skip_bad, encoding=arguments.encoding)
        with redirect_stdout(sys.stderr):  # What the user's code prints is no part of the report.
            report = _audit(logs, arguments)
    except UnknownPriceError as error:
        raise CommandError(
            f"{error}: give --input-price and --output-price, in USD per million tokens, "
            "or name a known model with --model."
        ) from error
    except JudgeError as error:
        cause = error.__cause__
        said = explain(cause, arguments.judge, arguments.base_url) if cause else str(error)
        raise CommandError(said) from error
    except (MissingExtraError, ValueError) as error:
        raise CommandError(str(error)) from error

    if arguments.json:
        read = {"skipped_lines": logs.skipped, "other_files": logs.other_files}
        print(json.dumps(report.to_dict() | read, indent=2))
    else:
        print(describe(report, logs, arguments.pairs))
    if arguments.plot:
        save_plot(plot_audit(report), arguments.plot)


def _audit(logs: LogReader, arguments: argparse.Namespace) -> AuditReport:
    middleware = None if arguments.middleware is None else _load_middleware(arguments.middleware)
    judge = load_model(arguments.judge, arguments.base_url) if arguments.judge else None
    # With disable=None, the bar shows only on a terminal.
    bar = partial(require("tqdm").tqdm, leave=False, disable=None)
    with (
        bar(total=logs.size, desc="Reading", unit="B", unit_scale=True) as progress,
        bar(logs.read(progress.update), desc="Auditing", unit=" conversations") as conversations,
    ):
        return audit(
            iter(conversations),
            model=arguments.model,
            input_price=arguments.input_price,
            output_price=arguments.output_price,
            cache=arguments.cache,
            cache_price=arguments.cache_price,
            judge=judge,
            sample=SAMPLE_SIZE if arguments.sample is None else arguments.sample,
            tool_name=arguments.tool_name,
            middleware=middleware,
            one_at_a_time=arguments.one_at_a_time,
        )


def _load_middleware(spec: str) -> DirectReturnMiddleware:
    found = load_named(spec, "Name the middleware as module:name, such as app.agent:direct")
    if not isinstance(found, DirectReturnMiddleware):
        raise CommandError(
            f"--middleware must name an instance of DirectReturnMiddleware, but {spec} is of type "
            f"{type(found).__name__}."
        )
    return found
