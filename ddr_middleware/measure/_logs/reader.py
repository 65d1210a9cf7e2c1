"""Read the conversations of several logs, and keep count of what was left out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ddr_middleware.measure._errors import LogError, NotAConversationError
from ddr_middleware.measure._logs.conversations import Conversation
from ddr_middleware.measure._logs.envelopes import is_message, is_unknown_item
from ddr_middleware.measure._logs.files import STDIN, logs_in, open_text
from ddr_middleware.measure._logs.records import Records, split
from ddr_middleware.measure._logs.values import (
    GZIP_ERRORS,
    MAX_CHARACTERS,
    TooLargeError,
    Value,
    json_values,
)
from ddr_middleware.tools._encodings import check_encoding


class LogReader:
    """The conversations in some files, folders or standard input (`-`).

    Attributes:
        skipped: How many broken lines were passed over, with `skip_bad`.
        first_skipped: Where the first of them is, and what is wrong with it.
        other_files: The files found in folders that are JSON but hold no conversation.
        without_messages: How many traced model calls were left out, as they hold no messages.
    """

    def __init__(
        self, paths: Iterable[str], *, skip_bad: bool = False, encoding: str | None = None
    ) -> None:
        self.skipped = self.without_messages = 0
        self.first_skipped: str | None = None
        self.other_files: list[str] = []
        self._first_other = ""
        self._skip_bad = skip_bad
        self._encoding = None if encoding is None else check_encoding(encoding)
        self._files: dict[Path | str, tuple[str, bool]] = {}
        for path in paths:
            try:
                self._add(path)
            except OSError as error:
                raise LogError(f"{error.filename}: {error.strerror}") from None

    @property
    def size(self) -> int | None:
        """The stored bytes to read, or `None` if a pipe is among the logs."""
        files = [file for file in self._files if isinstance(file, Path) and file.is_file()]
        return sum(f.stat().st_size for f in files) if len(files) == len(self._files) else None

    def read(self, on_read: Callable[[int], object] = int) -> Iterator[Conversation]:
        """Each conversation, once all files are read. `on_read` hears of the bytes on the way.

        Raises:
            LogError: A file or line cannot be read, or there is no conversation.
        """
        with closing(Records()) as records:
            for path, named in self._files.values():
                name = "standard input" if path == STDIN else path
                try:
                    with open_text(path, on_read, self._encoding) as text:
                        values = json_values(text, self._encoding)
                        self._read_file(_attempts(values, name, records), name, named)
                except TooLargeError as error:
                    raise LogError(f"{name}, line {error.line}: {error}") from None
                except UnicodeError:
                    raise LogError(f"{name}: not {self._encoding} text") from None
                except GZIP_ERRORS as error:
                    self._skip(LogError(f"{name}: damaged gzip data ({error})"))
                except OSError as error:
                    raise LogError(f"{name}: {error.strerror or error}") from None
            if self.skipped and records.is_empty:
                raise LogError(f"no conversation in any line that was read ({self.first_skipped})")
            if len(self.other_files) == len(self._files):
                raise LogError(f"no conversation in any file of the folder{self._first_other}")
            yield from records.conversations(self._skip)
            self.without_messages = records.without_messages

    def _skip(self, error: LogError, count: int = 1) -> None:
        if not self._skip_bad:
            raise LogError(f"{error}; --skip-bad skips such lines")
        self.skipped += count
        self.first_skipped = self.first_skipped or str(error)

    def _add(self, path: str) -> None:
        """Note the files at a path. One that is reached twice is read once."""
        if path == STDIN:
            self._files[path] = (path, True)
        elif Path(path).is_dir():
            found = list(logs_in(Path(path)))
            if not found:
                raise LogError(f"{path}: no conversation: the folder has no JSON or JSONL file")
            for file in found:
                self._files.setdefault(file.resolve(), (str(file), False))
        else:
            Path(path).stat()
            self._files[Path(path).resolve()] = (path, True)

    def _read_file(self, attempts: Iterator[LogError | None], name: str, named: bool) -> None:
        found = broken = False
        bad, first = 0, None
        for error in attempts:
            if error is None:
                found = True
            else:
                bad, first = bad + 1, first or error
                broken = broken or not isinstance(error, NotAConversationError)
            # A folder may hold JSON of other kinds, which shows only at the end of the file.
            if first and not self._skip_bad and (named or found or broken):
                if not (found or broken):
                    raise first
                self._skip(first)
        why = f" ({first})" if first else ""
        if named and not (found or broken):
            raise LogError(f"{name}: no conversation in it{why}")
        if first and (found or broken):
            self._skip(first, bad)
        elif not found:
            self.other_files.append(name)
            self._first_other = self._first_other or why


def _attempts(values: Iterator[Value], name: str, records: Records) -> Iterator[LogError | None]:
    """Add each record of a file, and give the error that kept it out, if any."""
    for value in _join_messages(values):
        where = f"{name}, line {value.line}"
        if value.problem:
            yield LogError(f"{where}: {value.problem}")
            continue
        parts = split(value.data)
        for number, part in enumerate(parts, 1):
            try:
                records.add(part, f"{where}, item {number}" if len(parts) > 1 else where)
            except LogError as error:
                yield error
            else:
                yield None


def _join_messages(values: Iterator[Value]) -> Iterator[Value]:
    """Make one conversation of the messages that have a line each."""
    messages: list[object] = []
    start = size = 0
    for value in values:
        if not (is_message(value.data) or (messages and is_unknown_item(value.data))):
            yield value
            continue
        messages.append(value.data)
        start, size = start or value.line, size + value.size
        if size > MAX_CHARACTERS:
            raise TooLargeError(start)
    if messages:
        yield Value(start, messages)
