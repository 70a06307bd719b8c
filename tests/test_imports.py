"""The layers order the packages. These rules hold inside them too."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

PACKAGE = Path(__file__).parent.parent / "bayes_uq"


def test_no_modules_import_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count."""
    graph = grimp.build_graph("bayes_uq", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100  # a circle raises CycleError


def test_no_type_name_means_two_things():
    modules = (ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py"))
    types = [node for module in modules for node in module.body if isinstance(node, ast.ClassDef | ast.TypeAlias)]
    names = Counter(node.name if isinstance(node, ast.ClassDef) else node.name.id for node in types)
    assert [name for name, count in names.items() if count > 1] == []
