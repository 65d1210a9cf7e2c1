import ast
from pathlib import Path

from ddr_middleware import measure


def test_measure_reaches_the_core_through_one_module():
    imported = {
        node.module
        for path in Path(measure.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ddr_middleware")
    }
    core = {name for name in imported if name.split(".")[1:2] not in (["measure"], ["tools"])}
    assert core == {"ddr_middleware._replay"}
