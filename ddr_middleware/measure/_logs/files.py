"""Find log files and open them as text, whatever their compression and encoding."""

import gzip
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

STDIN = "-"
_SUFFIXES = tuple(f"{kind}{gz}" for kind in (".json", ".jsonl", ".ndjson") for gz in ("", ".gz"))


def logs_in(folder: Path) -> Iterator[Path]:
    """The JSON and JSONL files under a folder in name order, leaving out hidden ones."""

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)


@contextmanager
def open_text(
    path: str, on_read: Callable[[int], object], encoding: str | None = None
) -> Iterator[IO[str]]:
    """Open a file or standard input, and tell `on_read` of the stored bytes as they are read.

    Without `encoding` it is taken for Unicode, as JSON should be. Bytes that do not fit come
    through as lone surrogates, so that they affect only the value that holds them.
    """
    with ExitStack() as stack:
        stored = sys.stdin.buffer if path == STDIN else stack.enter_context(Path(path).open("rb"))
        data: Any = io.BufferedReader(_Counted(stored, on_read))
        if path.lower().endswith(".gz") and data.peek(2) in (b"", b"\x1f"):
            raise EOFError("it ends before its header does")
        if data.peek(2).startswith(b"\x1f\x8b"):
            data = stack.enter_context(gzip.GzipFile(fileobj=data))
        encoding = encoding or json.detect_encoding(data.peek(4)[:4])
        errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
        yield io.TextIOWrapper(data, encoding, errors)


class _Counted(io.RawIOBase):
    def __init__(self, stream: Any, on_read: Callable[[int], object]) -> None:
        self._stream = stream
        self._on_read = on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self._on_read(size)
        return size
