"""The `ddr` command. Its flags are the public interface; these modules are not."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from ddr_middleware import __version__
from ddr_middleware.cli import audit, demo, eval
from ddr_middleware.cli._terminal import CommandError, one_line

_COMMANDS = (demo, audit, eval)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="ddr", description="Dynamic direct return for LangChain agents."
    )
    parser.add_argument("--version", action="version", version=f"ddr {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.register(subparsers)
    arguments = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the terminal lacks is no reason to crash.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except CommandError as error:
        print(f"ddr: {one_line(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("ddr: interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0
