"""Reading regular files under one folder, whatever the path or its links say."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from ddr_middleware.tools._open_file.names import as_typed

_CAN_OPEN_BY_STEPS = os.open in os.supports_dir_fd


def _flags(*names: str) -> int:
    """Combine those of the flags that this platform has."""
    return os.O_RDONLY | sum(getattr(os, name, 0) for name in names)


_FOLDER_FLAGS = _flags("O_DIRECTORY", "O_NOFOLLOW", "O_PATH")
# Without O_NONBLOCK, opening a pipe waits for a writer.
_FILE_FLAGS = _flags("O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")


class OutsideRootError(Exception):
    """The path leads out of the root. Whether anything is there is not told."""


class RefusedError(Exception):
    """The path is hidden, or no regular file of an allowed size. The message follows its name."""


class Root:
    """A folder that paths cannot leave."""

    def __init__(self, folder: Path, *, hidden: bool) -> None:
        self.opens_hidden = hidden
        self.folder = folder.resolve()
        # Absolute paths may use either name: on macOS, /tmp is /private/tmp.
        self._names = (self.folder, Path(os.path.normpath(folder)))

    def locate(self, path: str) -> Path:
        """The path relative to the root, with its links resolved."""
        if "\0" in path:
            raise ValueError("NUL in path")
        # `..` is settled on the text alone, so that no path can probe the disk outside the root.
        given = Path(os.path.normpath(self.folder / path))
        name = next((name for name in self._names if given.is_relative_to(name)), None)
        if name is None:
            raise OutsideRootError
        real = Path(os.path.realpath(self._as_stored(given.relative_to(name))))
        # At a loop, realpath gives up and may leave links in the rest of the path.
        if not real.is_relative_to(self.folder) or Path(os.path.realpath(real)) != real:
            raise OutsideRootError
        located = real.relative_to(self.folder)
        if not self.opens_hidden and any(is_hidden(as_typed(part)) for part in located.parts):
            raise RefusedError("is hidden, and this tool does not open hidden files")
        return located

    def read(self, located: Path, max_bytes: int) -> bytes:
        """The whole of a file that `locate` gave."""
        # Checked before opening, since opening a device can have effects, and again on what opened.
        _check_kind((self.folder / located).lstat())
        opener = self._open_by_steps if _CAN_OPEN_BY_STEPS else self._open_and_verify
        with ExitStack() as stack:
            descriptor = opener(located, stack)
            _check_kind(status := os.fstat(descriptor))
            data = bytearray()
            while chunk := os.read(descriptor, 1 << 16):
                data += chunk
                if max(status.st_size, len(data)) > max_bytes:  # It may grow while it is read.
                    raise RefusedError(f"is too large: over the limit of {max_bytes:,} bytes")
        return bytes(data)

    def _as_stored(self, relative: Path) -> Path:
        """Put in place of each missing name the one entry that looks the same, if there is one."""
        path = self.folder
        for depth, name in enumerate(relative.parts):
            alike = [name] if os.path.lexists(path / name) else self._look_alikes(path, name)
            if len(alike) != 1:
                return path.joinpath(*relative.parts[depth:])
            path /= alike[0]
        return path

    def _look_alikes(self, folder: Path, name: str) -> list[str]:
        wanted = as_typed(name)
        with suppress(OSError):
            if Path(os.path.realpath(folder)).is_relative_to(self.folder):
                return [entry.name for entry in folder.iterdir() if as_typed(entry.name) == wanted]
        return []

    def _open_by_steps(self, located: Path, stack: ExitStack) -> int:
        """Open one name at a time and follow no link, in case one appeared since `locate`."""
        descriptor = os.open(self.folder, _FOLDER_FLAGS)
        stack.callback(os.close, descriptor)
        for depth, name in enumerate(located.parts, 1):
            flags = _FILE_FLAGS if depth == len(located.parts) else _FOLDER_FLAGS
            descriptor = os.open(name, flags, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        return descriptor

    def _open_and_verify(self, located: Path, stack: ExitStack) -> int:
        """Open, then check that the path still names that file. Windows has no `dir_fd`."""
        path = self.folder / located
        descriptor = os.open(path, _FILE_FLAGS)
        stack.callback(os.close, descriptor)
        moved = Path(os.path.realpath(path)) != path
        if moved or not os.path.samestat(os.fstat(descriptor), path.lstat()):
            raise OutsideRootError
        return descriptor


def is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".."


def _check_kind(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a device, pipe, socket or loop"
        raise RefusedError(f"is {kind}, not a file")
