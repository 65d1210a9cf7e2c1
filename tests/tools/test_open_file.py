import asyncio
import codecs
import gzip
import os
import socket
import stat
import struct
import unicodedata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel, call
from ddr_middleware.tools import OpenFileTool

TEXT = "Bonjour Éric !\r\n« Ça coûte 5 € », dit-il…\n\tFin\r"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file types")


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "root"
    (folder / "notes").mkdir(parents=True)
    (folder / "notes/test.txt").write_text("inside")
    (tmp_path / "root-private").mkdir()
    (tmp_path / "root-private/test.txt").write_text("SECRET")
    return folder


@pytest.fixture(params=["by steps", "as on Windows"])
def each_opener(request, monkeypatch):
    if request.param == "as on Windows":
        monkeypatch.setattr("ddr_middleware.tools._open_file.root._CAN_OPEN_BY_STEPS", False)


def tool_call(**args):
    return {"type": "tool_call", "name": "open_file", "id": "1", "args": args}


def open_file(root, path, **options):
    return OpenFileTool(root=root, **options).invoke(tool_call(path=str(path)))


def error(root, path, **options):
    message = open_file(root, path, **options)
    assert message.status == "error"
    assert message.text.startswith("Error: ")
    return message.text


def test_every_way_of_calling_gives_the_text(root):
    tool = OpenFileTool(root=root)
    assert tool.invoke("notes/test.txt") == "inside"
    assert tool.invoke({"path": "notes/test.txt"}) == "inside"
    request = tool_call(path="notes/test.txt")
    for message in (tool.invoke(request), asyncio.run(tool.ainvoke(request))):
        assert (message.content, message.status) == ("inside", "success")
        assert message.artifact == {"path": "notes/test.txt", "encoding": "utf-8", "bytes": 6}


@pytest.mark.parametrize("args", [{}, {"path": None}, {"path": ""}, {"path": "a" * 5000}])
def test_bad_arguments_are_an_error_result(root, args):
    tool = OpenFileTool(root=root)
    for message in (tool.invoke(tool_call(**args)), asyncio.run(tool.ainvoke(tool_call(**args)))):
        assert message.status == "error"
        assert message.text.startswith("Error: Invalid arguments (path: ")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({}, "root"),
        ({"root": ""}, "root must be an existing folder"),
        ({"root": "no/such/folder"}, "root must be an existing folder"),
        ({"root": ".", "max_bytes": 0}, "max_bytes"),
        ({"root": ".", "encoding": "ansi-ish"}, "'ansi-ish' is not a text encoding"),
        ({"root": ".", "encoding": "hex"}, "'hex' is not a text encoding"),
        ({"root": ".", "encoding": ""}, "'' is not a text encoding"),
        ({"root": ".", "maxbytes": 9}, "maxbytes"),
    ],
)
def test_a_wrong_option_fails_in_the_constructor(options, named):
    with pytest.raises(ValueError, match=named):
        OpenFileTool(**options)


def test_a_relative_root_is_fixed_when_the_tool_is_built(root, monkeypatch):
    monkeypatch.chdir(root / "notes")
    tool = OpenFileTool(root=".")
    monkeypatch.chdir(root.parent / "root-private")
    assert tool.invoke("test.txt") == "inside"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (b"", "windows-1252"),
    ],
)
def test_encodings_give_the_same_text_with_line_ends_kept(root, mark, encoding):
    (root / "a").write_bytes(mark + TEXT.encode(encoding))
    message = open_file(root, "a")
    assert (message.content, message.artifact["encoding"]) == (TEXT, encoding)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-16"),
        ("\x1b[31mred\x1b[0m\f\x1a", "utf-8"),
        ("日本語のテキスト 🙂", "utf-8"),
        ("日本語のテキスト 🙂", "utf-16"),
        ("«\xa0ÉTÉ\xa0»", "cp1252"),
        ("Größe ———————— “süß”", "cp1252"),
    ],
)
def test_unusual_text_is_still_text(root, text, encoding):
    (root / "a").write_bytes(text.encode(encoding))
    message = open_file(root, "a")
    assert (message.content, message.status) == (text, "success")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b"hello", mtime=0), "binary"),
        (b"%PDF-1.4\n1 0 obj\n", "binary"),
        (bytes(64), "binary"),
        (bytes(range(1, 128)), "binary"),
        (struct.pack("<8h", *range(1, 9)), "binary"),
        (b"\x89PNG\r\n\x1a\n", "binary"),
        ("café\n".encode() + "café".encode("cp1252"), "line 2 is not valid UTF-8"),
        ("日本語のテキスト".encode()[:-1], "line 1 is not valid UTF-8"),
        ("a\nb".encode("utf-16")[:-1], "line 2 is not valid UTF-16"),
    ],
)
def test_what_is_not_text_is_refused_and_never_garbled(root, data, cause):
    (root / "a").write_bytes(data)
    assert cause in error(root, "a")


def test_the_size_limit_is_exact(root):
    assert open_file(root, "notes/test.txt", max_bytes=6).content == "inside"
    assert "limit of 5 bytes" in error(root, "notes/test.txt", max_bytes=5)
    (root / "big").write_bytes(b"a" * 1_000_001)
    assert "limit of 1,000,000 bytes" in error(root, "big")


def test_a_file_that_grows_while_it_is_read_is_refused(root, monkeypatch):
    read = os.read

    def grow_then_read(descriptor, size):
        with (root / "notes/test.txt").open("a") as file:
            file.write("more")
        return read(descriptor, size)

    monkeypatch.setattr(os, "read", grow_then_read)
    assert "too large" in error(root, "notes/test.txt", max_bytes=20)


@posix_only
def test_other_kinds_of_entry_are_named(root, monkeypatch):
    monkeypatch.chdir(root)
    os.mkfifo("fifo")
    Path("loop").symlink_to("loop")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("sock")
        assert "socket" in error(root, "sock")
    assert "pipe" in error(root, "fifo")
    assert "loop, not a file" in error(root, "loop")
    assert "is a folder" in error(root, "notes")
    assert "is a folder" in error(root, ".")


def test_a_device_is_refused_without_being_opened(root, monkeypatch):
    tool = OpenFileTool(root=root)
    monkeypatch.setattr(Path, "lstat", lambda _: os.stat_result((stat.S_IFCHR, *[0] * 9)))
    assert "is a device" in tool.invoke("notes/test.txt")


def test_a_system_error_names_its_cause_but_not_the_root(root, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError(13, "Permission denied", str(root))

    monkeypatch.setattr(os, "open", refuse)
    text = error(root, "notes/test.txt")
    assert "Permission denied" in text
    assert str(root) not in text


def test_nul_in_a_path_is_named(root):
    assert "NUL" in error(root, "notes/test.txt\0.png")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["..", "/", "\\", "notes", "\0", "\ud800", "é" * 200, "~"])))
def test_no_path_raises(root, pieces):
    error(root, "notes/" + "".join(pieces)).encode()


@posix_only
@pytest.mark.usefixtures("each_opener")
class TestConfinement:
    def test_paths_and_links_that_stay_inside_work(self, root):
        (root / "relative").symlink_to("notes/test.txt")
        (root / "absolute").symlink_to(root / "notes")
        alias = root.parent / "alias"
        alias.symlink_to(root)
        paths = ["./notes/../notes//test.txt", "relative", "absolute/test.txt"]
        for path in [*paths, root / "notes/test.txt", alias / "notes/test.txt"]:
            assert open_file(alias, path).content == "inside"

    @pytest.mark.parametrize(
        "path", ["../root-private/test.txt", "{private}/test.txt", "folder/test.txt", "file"]
    )
    def test_the_refusal_is_the_same_whether_or_not_the_target_exists(self, root, path):
        private = root.parent / "root-private"
        (root / "folder").symlink_to(private)
        (root / "file").symlink_to(private / "test.txt")
        path = path.format(private=private)
        present = error(root, path)
        (private / "test.txt").unlink()
        private.rmdir()
        assert "outside" in present
        assert error(root, path) == present

    def test_a_loop_does_not_hide_a_link_that_leaves(self, root):
        (root / "loop").symlink_to("loop")
        (root / "out").symlink_to(root.parent / "root-private")
        (root / "link").symlink_to("loop/../out/test.txt")
        present = error(root, "link", max_bytes=1)
        assert "SECRET" not in error(root, "link")
        (root.parent / "root-private/test.txt").unlink()
        assert error(root, "link", max_bytes=1) == present

    @pytest.mark.parametrize("swapped", ["folder", "file", "pipe"])
    def test_a_swap_between_the_check_and_the_open_is_caught(self, root, monkeypatch, swapped):
        private = root.parent / "root-private"
        real_open = os.open

        def swap_then_open(*args, **kwargs):
            monkeypatch.setattr(os, "open", real_open)
            (root / "notes/test.txt").unlink()
            if swapped == "folder":
                (root / "notes").rmdir()
                (root / "notes").symlink_to(private)
            elif swapped == "file":
                (root / "notes/test.txt").symlink_to(private / "test.txt")
            else:
                os.mkfifo(root / "notes/test.txt")
            return real_open(*args, **kwargs)

        monkeypatch.setattr(os, "open", swap_then_open)
        assert "SECRET" not in error(root, "notes/test.txt")

    def test_matches_show_nothing_outside(self, root):
        (root / "out").symlink_to(root.parent / "root-private")
        (root / "test.txt").symlink_to(root.parent / "root-private/test.txt")
        assert error(root, "tests.txt").endswith("Closest matches: 'notes/test.txt'.")


@pytest.mark.parametrize(
    "path", ["test.txt", "TEST.TXT", "tset.txt", "test", "test.md", "a\\test.txt", "'test.txt' "]
)
def test_a_missing_path_lists_the_closest_matches(root, path):
    (root / "unrelated.txt").touch()
    assert error(root, path).endswith("does not exist. Closest matches: 'notes/test.txt'.")


def test_matches_are_few_and_best_first(root):
    for number in range(9):
        (root / f"test{number}.txt").touch()
    matches = error(root, "test.txt").partition("matches: ")[2].split(", ")
    assert (len(matches), matches[0]) == (5, "'notes/test.txt'")


def test_hidden_files_match_only_a_hidden_path(root):
    (root / "notes/.env").touch()
    assert "ask the user" in error(root, "env", hidden=True)
    assert "'notes/.env'" in error(root, ".env", hidden=True)


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (".env", ".env"),
        (".env", "{root}/.env"),
        (".env", "notes/../.env"),
        (".env", "．env"),
        (".env", "\u200b.env"),
        (".git/config", ".git/config"),
        ("notes/.ssh/keys/id", "./notes/.ssh/keys/id"),
    ],
)
def test_a_hidden_file_opens_only_if_the_developer_allows_it(root, stored, typed):
    (root / stored).parent.mkdir(parents=True, exist_ok=True)
    (root / stored).write_text("SECRET")
    path = typed.format(root=root)
    assert "is hidden" in error(root, path)
    assert open_file(root, path, hidden=True).content == "SECRET"


@pytest.mark.parametrize("typed", [".env", "\uff0eenv", "\u200b.env"])
def test_the_refusal_does_not_tell_whether_a_hidden_file_exists(root, typed):
    absent = error(root, typed)
    (root / ".env").touch()
    assert error(root, typed) == absent


@posix_only
def test_a_link_to_a_hidden_file_is_neither_opened_nor_suggested(root):
    (root / ".git").mkdir()
    (root / ".git/config").write_text("SECRET")
    (root / "config").symlink_to(".git/config")
    (root / "repository").symlink_to(".git")
    assert "is hidden" in error(root, "config")
    assert "is hidden" in error(root, "repository/config")
    assert "Closest" not in error(root, "confg")


@pytest.mark.parametrize("path", ["env", "../.env", "'.env'", "notes\\.env"])
def test_a_hidden_file_is_never_suggested(root, path):
    (root / "notes/.env").touch()
    assert "Closest" not in error(root, path)


def test_a_root_may_itself_be_hidden(tmp_path):
    (tmp_path / ".data").mkdir()
    (tmp_path / ".data/a.txt").write_text("inside")
    assert open_file(tmp_path / ".data", "a.txt").content == "inside"


@pytest.mark.parametrize(("limit", "value"), [("_MAX_ENTRIES", 1), ("_MAX_SECONDS", -1)])
def test_the_search_is_bounded(root, monkeypatch, limit, value):
    monkeypatch.setattr(f"ddr_middleware.tools._open_file.matches.{limit}", value)
    assert "Closest" not in error(root, "test.txt")


def test_one_crowded_folder_does_not_use_up_the_search(root, monkeypatch):
    monkeypatch.setattr("ddr_middleware.tools._open_file.matches._MAX_ENTRIES", 20)
    monkeypatch.setattr("ddr_middleware.tools._open_file.matches._MAX_ENTRIES_PER_FOLDER", 5)
    (root / "notes/deep").mkdir()
    (root / "notes/deep/plan.md").touch()
    (root / "crowd").mkdir()
    for number in range(30):
        (root / f"crowd/{number}").touch()
    assert "'notes/deep/plan.md'" in error(root, "plan.md")


def test_accents_match_in_either_unicode_form(root):
    (root / unicodedata.normalize("NFD", "été.txt")).write_text("summer")
    assert open_file(root, unicodedata.normalize("NFC", "été.txt")).content == "summer"


def test_an_agent_follows_a_match_and_shows_the_file(root, run):
    def open_the_match(messages):
        failure = next(message for message in messages if message.name == "open_file")
        return [call("open_file", path=failure.text.split("'")[-2]), call("return_direct")]

    (root / "notes/test.txt").write_bytes(TEXT.encode("utf-16"))
    model = ScriptedChatModel(
        [[call("open_file", path="test.txt"), call("return_direct")], open_the_match]
    )
    agent = create_agent(model, [OpenFileTool(root=root)], middleware=[DirectReturnMiddleware()])
    assert run(agent)["messages"][-1].content == TEXT
    assert len(model.requests) == 2
