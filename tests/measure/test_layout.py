import ast
from importlib import import_module
from pathlib import Path

from ddr_middleware import cli, measure


def test_the_command_takes_only_what_the_packages_of_measure_export():
    taken = [
        (import_module(node.module), name.name)
        for path in Path(cli.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ddr_middleware.measure")
        for name in node.names
    ]
    assert taken
    for module, name in taken:
        assert hasattr(module, "__path__"), module
        assert name in module.__all__


def test_measure_reaches_the_core_through_one_module():
    imported = {
        node.module
        for path in Path(measure.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ddr_middleware")
    }
    core = {name for name in imported if name.split(".")[1:2] not in (["measure"], ["tools"])}
    assert core == {"ddr_middleware._replay"}
