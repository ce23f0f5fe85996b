"""Imports point one way."""

import ast
from pathlib import Path

import stream_fs

PACKAGE = Path(stream_fs.__file__).parent
LAYERS = "model kernels patients cells sources stats adjusted"
LAYERS += " ledger codebook tree tally blanket opinions"
LAYERS += " engine store kafka service cluster stream estimators report cli __main__ __init__"


def test_no_module_imports_from_a_layer_above_its_own():
    height = {
        name: place for place, names in enumerate(LAYERS.split()) for name in names.split(",")
    }
    imports = [
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), f"{node.module}.{alias.name}")
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("stream_fs")
        for alias in node.names
    ]
    assert len(imports) > 100
    assert [
        (own, name) for own, name in imports if height.get(name.split(".")[1], 0) > height[own]
    ] == []
