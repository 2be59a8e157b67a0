"""import-linter orders a folder's children. This also covers a folder and its parent."""

import tomllib

import grimp

from tests.support.documented import ROOT


def test_no_folder_imports_one_that_imports_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    graph = grimp.build_graph(*project["tool"]["importlinter"]["root_packages"], cache_dir=None)

    def folder(module):
        return module if graph.find_children(module) else module.rpartition(".")[0]

    imports = {
        (folder(module), folder(imported))
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
    }
    assert ("cashout_commit.batch", "cashout_commit.rules") in imports
    assert [(one, other) for one, other in imports if one < other and (other, one) in imports] == []
