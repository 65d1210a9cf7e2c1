"""A bounded search for the files that a mistaken path may have meant."""

import os
import time
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice
from pathlib import PurePosixPath

from ddr_middleware.tools._open_file.names import as_typed
from ddr_middleware.tools._open_file.root import OutsideRootError, RefusedError, Root, is_hidden

_MAX_ENTRIES = 20_000
_MAX_ENTRIES_PER_FOLDER = 5_000
_MAX_SECONDS = 1.0
_MAX_MATCHES = 5
_MIN_LIKENESS = 0.75
_SKIPPED_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages"})


def closest_files(root: Root, path: str) -> list[str]:
    """List the files under the root whose names are most like the path's, best first."""
    wanted = PurePosixPath(_fold(path.strip(" \t\r\n'\"`").replace("\\", "/")))
    scored = []
    for file in _walk(root, hidden=root.opens_hidden and any(map(is_hidden, wanted.parts))):
        candidate = PurePosixPath(_fold(file))
        likeness = _likeness(wanted, candidate)
        # A name with control codes or stray bytes could not be typed back.
        if likeness >= _MIN_LIKENESS and as_typed(file).isprintable():
            shared_folders = len(set(wanted.parent.parts) & set(candidate.parent.parts))
            scored.append((-likeness, -shared_folders, len(candidate.parts), file))
    ranked = (file for *_, file in sorted(scored))
    return list(islice((file for file in ranked if _is_inside(root, file)), _MAX_MATCHES))


def _walk(root: Root, *, hidden: bool) -> Iterator[str]:
    """Go breadth first, so that the limits cut off the deepest folders."""
    deadline = time.monotonic() + _MAX_SECONDS
    entries_left = _MAX_ENTRIES
    folders = deque([""])
    while folders:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(root.folder / folder) as entries:
            for entry in islice(entries, _MAX_ENTRIES_PER_FOLDER):
                entries_left -= 1
                if entries_left < 0 or time.monotonic() > deadline:
                    return
                if is_hidden(entry.name) and not hidden:
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    yield folder + entry.name
                elif entry.name not in _SKIPPED_FOLDERS:
                    folders.append(f"{folder}{entry.name}/")


def _likeness(wanted: PurePosixPath, candidate: PurePosixPath) -> float:
    if wanted.name == candidate.name:
        return 1.0
    if wanted.stem == candidate.stem:
        return 0.9
    matcher = SequenceMatcher(None, wanted.name, candidate.name)
    if matcher.real_quick_ratio() < _MIN_LIKENESS or matcher.quick_ratio() < _MIN_LIKENESS:
        return 0.0
    return matcher.ratio()


def _is_inside(root: Root, file: str) -> bool:
    try:
        return (root.folder / root.locate(file)).is_file()
    except (OutsideRootError, RefusedError, OSError):
        return False


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKD", as_typed(name)).casefold()
