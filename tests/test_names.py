import ast
from collections import Counter


def test_no_class_name_means_two_things(pytestconfig):
    files = [
        file for folder in ("shared", "services") for file in (pytestconfig.rootpath / folder).rglob("*.py")
    ]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
