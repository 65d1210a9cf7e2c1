"""What the tools share: text for people, data in the artifact, and failures as results."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, model_validator


def _describe_failure(error: ToolException) -> str:
    # Several providers never show the model a result's status, so the text says it too.
    return f"Error: {error}"


def _describe_bad_arguments(error: Any) -> str:
    problems = "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'input'}: {problem['msg']}"
        for problem in error.errors()
    )
    return f"Error: Invalid arguments ({problems}). Correct them and call the tool again."


class Arguments(BaseModel):
    """A tool's arguments as models send them: null for one left out, a number for digits."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class ReportingTool(BaseTool):
    """A tool that reports its failures to the model and does not raise them.

    `_run` and `_arun` return `(content, artifact)`, or raise `ToolException` with the cause and
    what to do next. That, like arguments that `args_schema` rejects, becomes a `ToolMessage` with
    `status="error"`, or just its text when the input is not a tool call.
    """

    # A misspelt option fails, and the error does not quote its value, which may be a key.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    # The artifact's most useful paths, which `with_fields` tells the model.
    artifact_fields: ClassVar[tuple[str, ...]] = ()
    # Its text is written for people, so the `"*"` formatter leaves it alone.
    is_fit_to_show: ClassVar[bool] = True

    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    handle_tool_error: bool | str | Callable[[ToolException], Any] | None = _describe_failure
    handle_validation_error: bool | str | Callable[[Any], str] | None = _describe_bad_arguments

    def model_post_init(self, context: Any, /) -> None:
        """Say that the status tells a failure, so that nobody need guess it from the text."""
        super().model_post_init(context)
        self.metadata = {"status_is_reliable": True, **(self.metadata or {})}
