"""Runs the manual: every Python example, and every link between its pages."""

import logging
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
MCP_IMPORT = "from langchain.mcp import"


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


@by_name([page for page in PAGES if EXAMPLE.search(read(page))])
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.NOTSET, "ddr_middleware")  # So that an example's setting is undone.
    run_examples(page, has_mcp=False)  # The stack's tests have it.


def run_examples(page, *, has_mcp):
    text, namespace = read(page), {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        if MCP_IMPORT in example[1] and not has_mcp:
            continue
        padding = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(padding + example[1], page, "exec"), namespace)
    for name, value in list(namespace.items()):
        if name.startswith("test_"):
            value()


@by_name(PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
