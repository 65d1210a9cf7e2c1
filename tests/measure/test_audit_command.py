import io
import json
import subprocess
import sys
from itertools import chain, repeat

import pytest

from ddr_middleware.cli import main
from ddr_middleware.measure import AuditReport, audit, plot_audit
from ddr_middleware.testing import ScriptedChatModel
from tests.measure._logs import (
    COMPARED,
    CONFIRMED,
    CONVERSATIONS,
    PRICES,
    jsonl,
    openai,
    says,
    turn,
    user,
)
from tests.support.providers import HttpError, ModelServer


@pytest.fixture
def ddr(tmp_path, capsys, monkeypatch):
    """Audit a log of these conversations, and give the status and both outputs."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, conversations=CONVERSATIONS, text=None):
        content = jsonl(map(openai, conversations)) if text is None else text
        (tmp_path / "log.jsonl").write_text(content, encoding="utf-8")
        return main(["audit", "log.jsonl", *flags]), *capsys.readouterr()

    return run


def test_the_report_for_a_person(ddr):
    status, out, err = ddr("--cache", conversations=[CONFIRMED, CONFIRMED, COMPARED])
    assert (status, err) == (0, "")
    answers, details = out.split("\n3 conversations, 6 model calls, 3 final calls")
    assert answers.startswith("Will it pay?\n  Yes.\n\nBy how much?\n  This can pay: it would save")
    assert answers.count("\n") < 24
    exec(answers[answers.index("\nfrom ", answers.index("What do I paste?")) :], pasted := {})
    assert pasted["direct"]._options.allow == {"cancel_order"}
    for part in ("Cached", "floor", "estimate", "ceiling", "Break-even", "counted here", "gpt-4o"):
        assert part in details


def test_json_is_one_object_for_all_files(ddr, tmp_path):
    (tmp_path / "more.json").write_text(json.dumps(CONFIRMED))
    report = json.loads(ddr("more.json", "--json", "--input-price=2.5", "--output-price=10")[1])
    expected = audit([*CONVERSATIONS, CONFIRMED], **PRICES).to_dict()
    assert report == {**expected, "skipped_lines": 0, "other_files": []}


def test_format_version_1_keeps_its_fields(ddr):
    report = json.loads(ddr("--json", "--cache")[1])
    costs = "bill spend final_share signal_cost net_saving break_even_rate saving_per_rate"
    others = """format_version cached conversations model_calls final_calls rounds parallel_rounds
        parallel_share allowed_rate answers unsafe ending_tools requests judge verdict prices
        signal_tokens counted_calls calls_without_schemas uncounted_blocks repeated_conversations
        skipped_lines other_files assumed_returns assumed_tools chain_tokens chain_cost chain_saving
        mid_turn_calls chains shadow_answers assumptions unknown_items declines follow_rules
        follow_ups alternative"""
    assert report["format_version"] == 1
    assert report.keys() >= {*costs.split(), *others.split()}
    assert report["cached"].keys() >= {*costs.split()}
    assert report["net_saving"].keys() >= {"floor", "estimate", "ceiling", "observed"}
    assert report["verdict"].keys() >= {"pays", "net_saving", "configuration", "text"}


def test_a_broken_line_stops_the_audit_unless_it_is_to_be_skipped(ddr):
    text = jsonl([openai(CONFIRMED)]) + 'oops\n{"messages"\n'
    status, out, err = ddr(text=text)
    assert (status, out) == (1, "")
    assert err.startswith("ddr: log.jsonl, line 2: not valid JSON")
    assert "--skip-bad" in err
    assert "Skipped 2 broken lines" in ddr("--skip-bad", text=text)[1]
    assert json.loads(ddr("--skip-bad", "--json", text=text)[1])["skipped_lines"] == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "ours"], "'ours': give --input-price and --output-price"),
        (["--input-price", "1"], "both the input price and the output price"),
        (["--plot", "chart.txt"], "must end in .png"),
        (["--plot", "absent/chart.png"], "does not exist"),
        (["--sample", "5"], "need --judge"),
        (["--judge", "gpt-4o"], "provider:name"),
        (["absent.jsonl"], "absent.jsonl: No such file"),
    ],
)
def test_a_wrong_flag_is_one_line(ddr, flags, cause):
    status, out, err = ddr(*flags)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_the_progress_bar_shows_on_a_terminal(ddr, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    ddr()
    assert "Reading" in terminal.getvalue()


def test_text_from_a_log_stays_text(ddr, tmp_path):
    name = "\x1b[2J$\\x$<b>\n"
    status, out, _ = ddr("--plot", "chart.svg", conversations=[turn(name, "OK", "Done.")])
    assert status == 0
    assert r"\x1b[2J$\\x$<b>\n" in out
    assert "\x1b" not in out
    assert "<b>" not in (tmp_path / "chart.svg").read_text()


def test_the_plot_draws_the_reports_figures():
    report = audit(CONVERSATIONS, cache=True, **PRICES)
    spend, tools, savings, curve = plot_audit(report).axes
    assert sum(bar.get_width() for bar in spend.patches) == pytest.approx(100)
    assert tools.get_yticklabels()[0].get_text() == "cancel_order"
    assert savings.patches[1].get_width() == pytest.approx(100 * report.net_saving.estimate)
    assert curve.lines[0].get_ydata()[0] == pytest.approx(100 * report.net_saving.floor)


def test_a_report_without_the_fields_of_checks_is_still_drawn():
    report = audit(CONVERSATIONS, **PRICES)
    spend = {purpose: parts for purpose, parts in report.spend.items() if purpose != "checks"}
    earlier = {k: v for k, v in vars(report).items() if "checks" not in k} | {"spend": spend}
    bars = plot_audit(AuditReport(**earlier)).axes[0].patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(100)


def test_an_agent_that_uses_no_tool_still_gets_a_report_and_a_plot(ddr, tmp_path):
    status, out, _ = ddr("--plot", "chart.png", conversations=[[user("Hi"), says("Hello")]])
    assert status == 0
    assert out.startswith("Will it pay?\n  No.\n\nBy how much?\n  This will not pay for your agent")
    assert "What do I paste?\n  Nothing." in out
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_without_the_extra_the_command_says_how_to_install_it(tmp_path):
    (tmp_path / "log.jsonl").write_text(jsonl([openai(CONFIRMED)]))
    code = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv[1:]));"
        "from ddr_middleware.cli import main; sys.exit(main(['audit', 'log.jsonl']))"
    )
    absent = ["genai_prices", "matplotlib", "bpe_openai", "tqdm"]
    done = subprocess.run(
        [sys.executable, "-c", code, *absent], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[measure]"' in done.stderr


def test_a_judge_over_http_takes_the_rules_place(ddr):
    with ModelServer(lambda request: "Read.") as server:
        flags = ["--judge=openai:small", f"--base-url={server.openai_url}", "--sample=4", "--json"]
        report = json.loads(ddr(*flags, conversations=[CONFIRMED] * 10)[1])
    assert len(server.requests) == report["judge"]["sample"] == 4
    assert "Order 41 is cancelled." in server.requests[0].messages[-1].text
    assert report["judge"]["agreement_with_rule"] == 0
    assert report["net_saving"]["estimate"] == pytest.approx(report["net_saving"]["floor"])
    assert not report["verdict"]["pays"]


def test_a_judge_that_is_refused_is_asked_only_once(ddr):
    with ModelServer(lambda request: HttpError(401, "bad key")) as server:
        status, _, err = ddr("--judge=openai:small", f"--base-url={server.openai_url}")
    assert (status, len(server.requests)) == (1, 1)
    assert "refused the key" in err


def test_a_judges_later_errors_and_unclear_answers_are_counted_apart(ddr):
    with ModelServer(["reply", HttpError(400, "too long"), "Perhaps"]) as server:
        out = ddr("--judge=openai:small", f"--base-url={server.openai_url}")[1]
    assert "sample of 3 (1 failed and left out, 1 unclear" in " ".join(out.split())


def test_the_sample_is_scaled_to_all_final_calls():
    judged = audit([CONFIRMED] * 20, judge=ScriptedChatModel(repeat("reply")), sample=3, **PRICES)
    by_rule = audit([CONFIRMED] * 20, **PRICES)
    assert judged.net_saving.estimate == pytest.approx(by_rule.net_saving.estimate)


def test_the_sample_is_drawn_from_the_whole_log_and_is_bounded():
    model = ScriptedChatModel(repeat("read"))
    late = turn("open_file", "word " * 5000, "A late answer.")
    audit(chain([CONFIRMED] * 20, [late] * 20), judge=model, sample=10, **PRICES)
    sent = [request.messages[-1].text for request in model.requests]
    assert 2 <= sum("A late answer." in text for text in sent) <= 8
    assert max(map(len, sent)) < 3000


def test_a_judge_that_never_gives_a_label_is_an_error():
    with pytest.raises(RuntimeError, match="never answered"):
        audit([CONFIRMED], judge=ScriptedChatModel(["Hmm"]), **PRICES)
