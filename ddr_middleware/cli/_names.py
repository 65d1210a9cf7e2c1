"""Imports the object that a flag names as `module:name`."""

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ddr_middleware.cli._terminal import CommandError
from ddr_middleware.measure._errors import summary


def load_named(spec: str, advice: str) -> Any:
    """The named object. If `spec` has another form, the error gives the advice."""
    module, _, name = spec.partition(":")
    if not name or module.endswith(".py") or "/" in module or not module:
        raise CommandError(f"{advice}; got {spec!r}.")
    # An installed command does not look in the current folder, as `python -m` would.
    sys.path.insert(0, str(Path.cwd()))
    try:
        return resolve_name(spec)
    except Exception as error:
        raise CommandError(f"Cannot load {spec}: {summary(error)}") from error
