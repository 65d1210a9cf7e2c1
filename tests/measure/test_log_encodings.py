"""Logs and task files in legacy encodings, detected or named."""

import gzip
import json

import pytest

from ddr_middleware.cli import main
from ddr_middleware.measure._eval.task import load_tasks
from ddr_middleware.measure._logs import LogError, LogReader
from tests.measure._logs import jsonl, openai, says, user

SENTENCES = [
    ("明天的会议改到下午三点，请大家准时参加。", "gbk"),
    ("明日の予定表を表示してください。", "shift_jis"),  # The second byte of 表 is a backslash.
    ("Завтра будет снег, поэтому поезд отправится позже.", "cp1251"),
    ("Le café est fermé jusqu’à lundi.", "cp1252"),
]


def record(text, encoding):
    return (jsonl([openai([user(text), says("Hm.")])]).rstrip() + "\n").encode(encoding)


@pytest.fixture
def questions(tmp_path):
    def read(data, **options):
        (tmp_path / "log").write_bytes(data)
        return [c.messages[0].text for c in LogReader([str(tmp_path / "log")], **options).read()]

    return read


@pytest.mark.parametrize(("text", "encoding"), SENTENCES)
def test_a_log_is_read_with_its_encoding_named_or_not(questions, text, encoding):
    data = record(text, encoding)
    assert questions(data) == questions(gzip.compress(data), encoding=encoding) == [text]


@pytest.mark.parametrize(("text", "encoding"), SENTENCES)
def test_a_task_file_is_read(tmp_path, text, encoding):
    task = json.dumps({"prompt": text, "contains": "ok"}, ensure_ascii=False)
    (tmp_path / "tasks").write_bytes(task.encode(encoding))
    assert load_tasks(tmp_path / "tasks")[0].prompt == text


def test_one_record_does_not_decide_the_encoding_of_another(questions):
    text = SENTENCES[-1][0]
    data = record("a " * 300_000, "ascii") + record(text, "cp1252") + record(text, "utf-8")
    assert questions(data)[1:] == [text, text]


def test_a_named_encoding_is_used_with_no_guess(questions):
    assert questions(record("女", "gbk"), encoding="GBK") == ["女"]
    data = record("café", "utf-8") + record("café", "cp1252")
    with pytest.raises(LogError, match="line 2: not utf-8 text"):
        questions(data, encoding="utf-8")
    assert questions(data, encoding="utf-8", skip_bad=True) == ["café"]


@pytest.mark.parametrize(
    ("encoding", "status", "said"),
    [
        ("cp1252", 0, ""),
        ("ascii", 1, "line 1: not ascii text"),
        ("utf-16", 1, "log: not utf-16 text"),
        ("klingon", 1, "'klingon' is not a text encoding"),
    ],
)
def test_the_command_takes_an_encoding(tmp_path, capsys, encoding, status, said):
    (tmp_path / "log").write_bytes(record("Bonjour Éric !", "cp1252"))
    assert main(["audit", str(tmp_path / "log"), "--encoding", encoding]) == status
    assert said in capsys.readouterr().err
