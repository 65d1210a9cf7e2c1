"""Who may import whom. A folder may import only those below it."""

import ast
from pathlib import Path

import pytest

import ddr_middleware

PACKAGE = Path(ddr_middleware.__file__).parent
FEATURES = {"_signal", "_chains", "_follow_ups"}
LAYERS = [
    {"_stored"},
    {"_upstream"},
    {"_results"},
    {"_options"},
    {"_round"},
    {"_checks", "_history"},
    {"_delivery"},
    {*FEATURES, "_model_call"},
    {"_middleware"},
    {"__init__", "_replay", "testing"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def imports_in(source, package="ddr_middleware"):
    """The modules that some source imports, however it spells the import."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [base, node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_of(part):
    files = list((PACKAGE / part).rglob("*.py")) or [PACKAGE / f"{part}.py"]
    for path in files:
        package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
        yield from imports_in(path.read_text(encoding="utf-8"), package)


def parts_imported_by(part):
    # `looks_failed` is the default of an option, and itself imports nothing above `_results`.
    names = set(imports_of(part)) - {"ddr_middleware._checks.errors.looks_failed"}
    ours = ([*name.split("."), ""][1] for name in names if name.split(".")[0] == "ddr_middleware")
    public = {"", *ddr_middleware.__all__}
    return {"__init__" if name in public else name for name in ours} - {part}


@pytest.mark.parametrize(
    "line",
    [
        "import ddr_middleware._chains.plan",
        "import os, ddr_middleware._chains as chains",
        "from ddr_middleware import _chains",
        "from .._chains import plan",
        "def late():\n    from .. import _chains",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    found = imports_in(line, "ddr_middleware._signal")
    assert any(name.startswith("ddr_middleware._chains") for name in found)


def test_every_part_of_the_core_has_its_layer():
    parts = {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }
    assert parts - {"tools", "measure", "cli", "__main__"} == LEVEL.keys()


@pytest.mark.parametrize("part", sorted(LEVEL))
def test_the_core_imports_only_downwards_so_no_feature_imports_another(part):
    below = {other for other, level in LEVEL.items() if level < LEVEL[part]}
    assert parts_imported_by(part) <= below


def test_the_tools_import_nothing_from_the_core():
    ours = {name for name in imports_of("tools") if name.startswith("ddr_middleware")}
    outside = {name for name in ours if not name.startswith("ddr_middleware.tools")}
    assert outside <= {"ddr_middleware.__version__"}


def test_measure_reaches_the_core_through_one_module():
    assert parts_imported_by("measure") <= {"_replay", "tools"}


@pytest.mark.parametrize("part", sorted(LEVEL.keys() - {"_upstream"}))
def test_only_upstream_imports_another_packages_private_names(part):
    foreign = (name for name in imports_of(part) if not name.startswith("ddr_middleware"))
    assert [name for name in foreign if "._" in name] == []
