"""Writes the file that `--plot` names."""

from pathlib import Path
from typing import TYPE_CHECKING

from ddr_middleware.cli._terminal import CommandError
from ddr_middleware.measure._errors import MissingExtraError, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")


def check_destination(name: str) -> None:
    """Fail before any long work if a figure could not be saved there."""
    path = Path(name)
    if path.suffix.lower() not in _FORMATS:
        raise CommandError(f"{path}: the name of a plot must end in {', '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise CommandError(f"{path}: the folder {path.parent} does not exist")
    try:
        require("matplotlib.figure")
    except MissingExtraError as error:
        raise CommandError(str(error)) from error


def save_plot(figure: "Figure", path: str) -> None:
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from error
