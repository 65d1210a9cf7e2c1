"""Runs the manual: every Python example, what it prints, and every link between its pages."""

import contextlib
import importlib
import io
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
MCP_IMPORT = "from langchain.mcp import"


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


@by_name([page for page in PAGES if EXAMPLE.search(read(page))])
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page, has_mcp=False)  # The stack's tests have it.


def run_examples(page, *, has_mcp):
    text, namespace = read(page), {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        if MCP_IMPORT in example[1] and not has_mcp:
            continue
        padding = "\n" * text.count("\n", 0, example.start(1))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(padding + example[1], page, "exec"), namespace)
        if example[2]:
            assert printed.getvalue() == example[2]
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


def test_every_page_is_in_the_sites_menu_and_the_overview():
    menu = str(tomllib.loads(read(ROOT / "zensical.toml"))["project"]["nav"])
    overview = read(ROOT / "docs" / "README.md")
    names = [page.name for page in PAGES if page.name != "README.md"]
    assert [name for name in names if f"'{name}'" not in menu] == []
    assert [name for name in names if f"]({name})" not in overview] == []


def test_the_reference_lists_every_public_name():
    modules = [f"ddr_middleware{part}" for part in ("", ".testing", ".tools", ".measure")]
    public = {f"{m}.{name}" for m in modules for name in importlib.import_module(m).__all__}
    listed = re.findall(r"^::: (.*)", read(ROOT / "docs" / "reference.md"), re.MULTILINE)
    assert set(listed) == public - {"ddr_middleware.__version__"}
