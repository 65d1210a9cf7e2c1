"""The tool's options, and how each failure is put to the model."""

from pathlib import Path
from typing import Annotated, Any

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import AfterValidator, BaseModel, Field, PrivateAttr, field_validator

from ddr_middleware.tools._base import ReportingTool
from ddr_middleware.tools._encodings import NotTextError, check_encoding, decode
from ddr_middleware.tools._open_file.matches import closest_files
from ddr_middleware.tools._open_file.root import OutsideRootError, RefusedError, Root

_MAX_PATH_LENGTH = 4096


class _Arguments(BaseModel):
    path: str

    # Not in the schema, which is paid for on every model call.
    @field_validator("path")
    @classmethod
    def _check_length(cls, path: str) -> str:
        if not 0 < len(path) <= _MAX_PATH_LENGTH:
            raise ValueError(f"must have 1 to {_MAX_PATH_LENGTH:,} characters")
        return path


class OpenFileTool(ReportingTool):
    """Read a text file under one folder, and nothing outside it.

    The content is the file's text, with its line ends as they are. The artifact holds its `path`
    under the root, its `encoding` and its size in `bytes`.

    Args:
        root: The folder to read from. `..`, absolute paths and symbolic links cannot leave it.
        max_bytes: A larger file is refused, never cut short.
        encoding: The encoding of every file, if you know it. By default each file's is detected.
        hidden: Whether to open files and folders whose names start with a dot, such as `.env`.

    Example:
        ```python
        open_file = OpenFileTool(root="docs")
        print(open_file.invoke("README.md"))
        ```
    """

    name: str = "open_file"
    description: str = "Read a text file, given its relative path."
    args_schema: ArgsSchema | None = _Arguments
    artifact_fields = ("path", "encoding", "bytes")

    root: Path | str = Field(frozen=True)
    max_bytes: int = Field(default=1_000_000, gt=0, strict=True)
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    hidden: bool = Field(default=False, frozen=True)

    _root: Root = PrivateAttr()

    @field_validator("root")
    @classmethod
    def _check_root(cls, root: Path | str) -> Path:
        folder = Path(root).expanduser().absolute()
        # An empty string is more likely an unset variable than a wish to share the current folder.
        if not root or not folder.is_dir():
            raise ValueError(f"root must be an existing folder, not {str(root)!r}")
        return folder

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._root = Root(Path(self.root), hidden=self.hidden)

    def _run(self, path: str) -> tuple[str, dict[str, Any]]:
        try:
            found = self._root.locate(path)
            data = self._root.read(found, self.max_bytes)
            text, encoding = decode(data, self.encoding)
        except OutsideRootError:
            problem = f"is outside the folder that this tool may read. {self._advice(path)}"
        except (FileNotFoundError, NotADirectoryError):
            problem = f"does not exist. {self._advice(path)}"
        except (RefusedError, NotTextError) as error:
            problem = f"{error}. Open another file, or tell the user."
        except OSError as error:
            # Not str(error), which would show where the root is.
            problem = f"cannot be read: {error.strerror}. Check the path, or tell the user."
        except ValueError:
            problem = "is not a valid path. Remove its NUL or other unusual characters."
        else:
            return text, {"path": found.as_posix(), "encoding": encoding, "bytes": len(data)}
        raise ToolException(f"{path!r} {problem}")

    def _advice(self, path: str) -> str:
        if matches := closest_files(self._root, path):
            return f"Closest matches: {', '.join(map(repr, matches))}."
        return "Check the relative path, or ask the user for it."
