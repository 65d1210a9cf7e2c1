"""The results file, which lets an interrupted evaluation resume. It is a stored format.

It is JSON Lines: a header that identifies the experiment, then one run on each line.
A run that ended in an error gets another line when it is tried again.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from ddr_middleware.measure._errors import EvalError
from ddr_middleware.measure._eval.identity import digest
from ddr_middleware.measure._eval.trial import Trial

FORMAT = "ddr-eval-results"
FORMAT_VERSION = 1


class OtherExperimentError(EvalError):
    """A results file was begun with another model, server, agent or list of tasks."""


class Journal:
    """The runs that are already paid for. In a folder, each experiment gets a file of its own."""

    def __init__(self, place: str | os.PathLike[str], experiment: Mapping[str, str]) -> None:
        self.path = Path(place)
        if self.path.is_dir():
            self.path /= f"ddr-eval-{digest(experiment)}.jsonl"
        elif os.fspath(place).endswith(("/", os.sep)):
            raise EvalError(f"there is no folder {self.path}")
        self.trials: list[Trial] = []
        self._header = _line(
            {"format": FORMAT, "format_version": FORMAT_VERSION, "experiment": experiment}
        )
        self._is_new = not self.path.exists()
        if not (self._is_new or self.path.is_file()):
            raise EvalError(f"{self.path} is not a file or a folder")
        try:
            self._read(experiment)
        except OSError as error:
            raise EvalError(f"cannot open {self.path}: {error.strerror}") from error

    def __enter__(self) -> Self:
        self._append(b"")  # So that a place that cannot be written costs no run.
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        finished = sum(trial.outcome is not None for trial in self.trials)
        if error and finished:
            error.add_note(f"Finished runs ({finished}) are kept in {self.path}.")
        if self._is_new and not finished:
            self.path.unlink(missing_ok=True)

    def add(self, trial: Trial) -> None:
        self._append(_line(asdict(trial)))
        self.trials.append(trial)

    def _append(self, line: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(line if file.tell() else self._header + line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise EvalError(f"cannot write {self.path}: {error.strerror}") from error

    def _read(self, experiment: Mapping[str, str]) -> None:
        if self._is_new:
            return
        with self.path.open("r+b") as file:
            last = file.readline(100_000)
            if last != self._header and self._header.startswith(last):  # It was killed at once.
                file.truncate(0)
                return
            self._refuse_another(last, experiment)
            adapter = TypeAdapter(Trial)
            for number, last in enumerate(file.readlines(), 2):
                try:
                    if last.strip():
                        self.trials.append(adapter.validate_python(json.loads(last)))
                except (ValueError, RecursionError) as error:
                    if last.endswith(b"\n"):
                        raise EvalError(
                            f"{self.path}, line {number}: not a result; "
                            "delete the line to run it again"
                        ) from error
                    file.truncate(file.tell() - len(last))  # A kill tore the last line.
                    return
            if not last.endswith(b"\n"):
                file.write(b"\n")

    def _refuse_another(self, first_line: bytes, experiment: Mapping[str, str]) -> None:
        try:
            header = json.loads(first_line)
            version, stored = header["format_version"], dict(header["experiment"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise EvalError(f"{self.path} is not a results file, so it was left alone") from None
        if version != FORMAT_VERSION:
            raise EvalError(
                f"{self.path} has format_version {version!r}; this release reads {FORMAT_VERSION}"
            )
        if changed := [part for part, value in experiment.items() if stored.get(part) != value]:
            raise OtherExperimentError(
                f"{self.path} holds the results of another experiment (changed: "
                f"{', '.join(changed)}); name another results file"
            )


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
