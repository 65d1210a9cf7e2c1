"""The benchmark of the guess."""

import json

from benchmarks import looks_failed


def test_labelled_calls_are_judged_with_their_arguments(tmp_path, capsys):
    booking = {"tool": "book", "output": '{"cabin": "second"}', "language": "en"}
    cases = [
        booking | {"args": {"cabin": "first"}, "label": "failure"},
        booking | {"args": {"cabin": "second"}, "label": "success"},
        booking | {"args": {}, "label": "failure"},
    ]
    (tmp_path / "calls.json").write_text(json.dumps(cases))
    listed = []
    looks_failed.report_labelled(tmp_path / "calls.json", listed)
    assert "| behind a reply | 1 of 2 (50.0%) | 0 of 1 (0.0%) |" in capsys.readouterr().out
    assert [label for label, _ in listed] == ["missed, book"]
