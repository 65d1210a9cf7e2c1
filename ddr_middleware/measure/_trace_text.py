"""Fits any text into a box of a timeline."""

import textwrap
import unicodedata
from typing import Any

from ddr_middleware.measure._errors import require

# A fixed pitch makes widths known without a renderer. The second family fills in other scripts.
FONTS = ("monospace", "sans-serif")

_MAX_READ = 2000
_SECOND_COLUMN = "\0"  # Stands after a wide character, so that textwrap counts it twice.


def fit(text: str, columns: int, max_lines: int) -> list[str]:
    """Wrap a text without its blank lines, and end it with "…" if it goes on."""
    text = text.strip()
    weights = [_fonts("normal"), _fonts("bold")]
    lines: list[str] = []
    for paragraph in text[:_MAX_READ].splitlines():
        drawable = "".join(_drawable(c, weights) for c in " ".join(paragraph.split()))
        lines += textwrap.wrap(drawable, columns, break_on_hyphens=False)
    if len(lines) > max_lines or len(text) > _MAX_READ:
        del lines[max_lines:]
        lines[-1] = lines[-1][: columns - 1] + "…"
    return [line.replace(_SECOND_COLUMN, "") for line in lines]


def _fonts(weight: str) -> list[Any]:
    manager = require("matplotlib.font_manager")
    wanted = (manager.FontProperties(family=[family], weight=weight) for family in FONTS)
    return [manager.get_font(manager.findfont(font)) for font in wanted]


def _drawable(character: str, weights: list[list[Any]]) -> str:
    """Escape a control code, or a character that would be drawn as an empty box."""
    known = all(any(font.get_char_index(ord(character)) for font in fonts) for fonts in weights)
    if not (known and character.isprintable()):
        return ascii(character)[1:-1]
    return character + _SECOND_COLUMN * (unicodedata.east_asian_width(character) in "WF")
