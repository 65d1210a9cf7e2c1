"""The results file, which lets an interrupted run resume. It is a stored format.

It is JSON Lines: a header that identifies the experiment, then one run on each line.
A run that ended in an error gets another line when it is tried again.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter

from ddr_middleware.measure._errors import EvalError
from ddr_middleware.measure._eval.identity import digest
from ddr_middleware.measure._eval.trial import Trial
from ddr_middleware.measure._logs.values import mapping, unquoted

FORMAT = "ddr-eval-results"
FORMAT_VERSION = 1

_MAX_HEADER_BYTES = 100_000


class Journal:
    """The runs that are already paid for, and the place to keep new ones."""

    def __init__(self, path: Path, file: IO[bytes], experiment: Mapping[str, str]) -> None:
        self.path = path
        self.trials: list[Trial] = []
        self._file = file
        header = _header(experiment)
        file.seek(0)
        first = file.readline(_MAX_HEADER_BYTES)
        if first != header and header.startswith(first):  # New, or killed at once.
            file.truncate(0)
            self._write(header)
        else:
            self._check(first, experiment)
            self._read(len(first))

    @property
    def finished(self) -> int:
        return sum(trial.outcome is not None for trial in self.trials)

    def add(self, trial: Trial) -> None:
        self._write(_line(asdict(trial)))
        self.trials.append(trial)

    def _check(self, first: bytes, experiment: Mapping[str, str]) -> None:
        header = mapping(unquoted(first.decode("utf-8-sig", "replace")))
        if header.get("format") != FORMAT:
            raise EvalError(f"{self.path} is not a results file, so it was left alone")
        if (version := header.get("format_version")) != FORMAT_VERSION:
            raise EvalError(
                f"{self.path} has format_version {version!r}; this release reads {FORMAT_VERSION}"
            )
        stored = mapping(header.get("experiment"))
        if changed := [part for part, value in experiment.items() if stored.get(part) != value]:
            raise EvalError(
                f"{self.path} holds the results of another experiment (changed: "
                f"{', '.join(changed)}); name another results file"
            )

    def _read(self, size: int) -> None:
        adapter = TypeAdapter(Trial)
        for number, line in enumerate(self._file.readlines(), 2):
            try:
                if line.strip():
                    self.trials.append(adapter.validate_python(json.loads(line)))
            except (ValueError, RecursionError) as error:
                if line.endswith(b"\n"):
                    raise EvalError(
                        f"{self.path}, line {number}: not a result; delete the line to run it again"
                    ) from error
                self._file.truncate(size)  # A kill tore the last line.
                return
            size += len(line)
        self._file.seek(size - 1)
        if self._file.read() != b"\n":
            self._write(b"\n")

    def _write(self, line: bytes) -> None:
        try:
            self._file.write(line)
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise EvalError(f"cannot write {self.path}: {error.strerror}") from error


@contextmanager
def open_journal(place: str | os.PathLike[str], experiment: Mapping[str, str]) -> Iterator[Journal]:
    """Open a results file. In a folder, each experiment gets a file of its own."""
    path = _path(place, experiment)
    is_new = not path.exists()
    if not (is_new or path.is_file()):
        raise EvalError(f"{path} is not a file or a folder")
    try:
        file = path.open("a+b")
    except OSError as error:
        raise EvalError(f"cannot write {path}: {error.strerror}") from error
    with file:
        journal = Journal(path, file, experiment)
        try:
            yield journal
        except BaseException as error:
            if journal.finished:
                error.add_note(f"Finished runs ({journal.finished}) are kept in {path}.")
            raise
        finally:
            if is_new and not journal.finished:
                file.close()
                path.unlink(missing_ok=True)


def is_begun(place: str | os.PathLike[str], experiment: Mapping[str, str]) -> bool:
    """Tell whether a file or a folder already holds this experiment."""
    path, header = _path(place, experiment), _header(experiment).rstrip()
    with suppress(OSError):  # `open_journal` names what is wrong with the place.
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(header)) == header
    return False


def _path(place: str | os.PathLike[str], experiment: Mapping[str, str]) -> Path:
    path = Path(place)
    if path.is_dir():
        return path / f"ddr-eval-{digest(experiment)}.jsonl"
    if os.fspath(place).endswith(("/", os.sep)):
        raise EvalError(f"there is no folder {path}")
    return path


def _header(experiment: Mapping[str, str]) -> bytes:
    return _line({"format": FORMAT, "format_version": FORMAT_VERSION, "experiment": experiment})


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
