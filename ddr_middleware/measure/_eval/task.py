"""A task, and the files that hold tasks."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainValidator,
    ValidationError,
    model_validator,
)

from ddr_middleware.measure._errors import EvalError
from ddr_middleware.measure._eval.history import sendable
from ddr_middleware.measure._eval.wording import fold, pattern
from ddr_middleware.measure._logs.files import open_text
from ddr_middleware.measure._logs.values import TOO_DEEP, TooLargeError, json_values, too_deep


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _fact(value: object) -> object:
    is_number = type(value) in (int, float) and abs(value) < 1e300  # type: ignore[arg-type]
    if not (is_number or (isinstance(value, str) and fold(value))):
        raise ValueError("must be a number, or text that is not blank")
    return value


def _regex(text: str) -> str:
    try:
        pattern(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression ({error})") from error
    except RecursionError:
        raise ValueError("is nested too deeply for a regular expression") from None
    return text


def _listed(value: object) -> object:
    return () if value is None else value if isinstance(value, list | tuple) else (value,)


_Text = Annotated[str, AfterValidator(_not_blank)]
_Name = Annotated[_Text, AfterValidator(lambda name: name.strip())]
_Fact = Annotated[Any, PlainValidator(_fact)]
_OneOrMore = BeforeValidator(_listed)


class ExpectedCall(BaseModel):
    """A tool call that must succeed. A bare name accepts any arguments."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: _Name
    args: dict[str, JsonValue] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class EvalTask(BaseModel):
    """A request, and what a good outcome looks like. `docs/eval.md` describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: _Name
    prompt: _Text
    history: Annotated[tuple[dict[str, JsonValue], ...], _OneOrMore, AfterValidator(sendable)] = ()
    kind: _Name = "other"
    direct: bool | None = None
    exact: _Text | None = None
    contains: Annotated[tuple[_Fact, ...], _OneOrMore] = ()
    excludes: Annotated[tuple[_Fact, ...], _OneOrMore] = ()
    matches: Annotated[tuple[Annotated[_Text, AfterValidator(_regex)], ...], _OneOrMore] = ()
    max_length: int | None = Field(default=None, gt=0)
    calls: Annotated[tuple[ExpectedCall, ...], _OneOrMore] = ()
    never_calls: Annotated[tuple[_Name, ...], _OneOrMore] = ()

    @model_validator(mode="after")
    def _has_a_check(self) -> Self:
        if not any(getattr(self, check) for check in _CHECKS):
            raise ValueError(f"a task needs at least one check: {', '.join(_CHECKS)}")
        return self


_CHECKS = ("exact", "contains", "excludes", "matches", "max_length", "calls", "never_calls")
_STRICT_JSON = "; JSON allows no comments, code fences or trailing commas"

Tasks = str | os.PathLike[str] | Iterable[EvalTask | Mapping[str, Any]]


def load_tasks(source: Tasks) -> list[EvalTask]:
    """Read the tasks of a file or a list. One without an id gets its position."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        entries = _read(name)
    else:
        name = "the list"
        entries = ((f"task {number}", entry) for number, entry in enumerate(source, 1))
    tasks: dict[str, EvalTask] = {}
    for position, (place, entry) in enumerate(entries, 1):
        task = _validate(entry, place, position)
        if task.id in tasks:
            raise EvalError(f"{place}: the id {task.id!r} is used twice")
        tasks[task.id] = task
    if not tasks:
        raise EvalError(f"{name} holds no task")
    return list(tasks.values())


def _read(path: str) -> Iterator[tuple[str, object]]:
    try:
        with open_text(path, on_read=int) as text:
            for value in json_values(text):
                place, data = f"{path}, line {value.line}", value.data
                if value.problem:
                    hint = _STRICT_JSON if "valid JSON" in value.problem else ""
                    raise EvalError(f"{place}: {value.problem}{hint}")
                if isinstance(data, dict) and data.keys() == {"tasks"}:
                    data = data["tasks"]
                if isinstance(data, list):
                    yield from ((f"{place}, task {n}", entry) for n, entry in enumerate(data, 1))
                else:
                    yield place, data
    except TooLargeError as error:
        raise EvalError(f"{path}, line {error.line}: too large for a task") from error
    except (OSError, EOFError, zlib.error) as error:
        raise EvalError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _validate(entry: object, place: str, position: int) -> EvalTask:
    if isinstance(entry, EvalTask):
        return entry
    if too_deep(entry):
        raise EvalError(f"{place}: {TOO_DEEP}")
    if not isinstance(entry, Mapping):
        raise EvalError(f"{place}: a task is an object with a prompt, not {entry!r:.40}")
    given = {key: value for key, value in entry.items() if value is not None}
    try:
        return EvalTask.model_validate({"id": position, **given})
    except ValidationError as error:
        # A misspelt field explains a missing one, so it is the one to name.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        field = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "missing":
            cause = "is missing"
        elif first["type"] == "extra_forbidden":
            owner = EvalTask if len(first["loc"]) == 1 else ExpectedCall
            cause = f"is not a field; the fields are {', '.join(owner.model_fields)}"
        raise EvalError(f"{place}: {f'{field!r} ' if field else ''}{cause}") from error
