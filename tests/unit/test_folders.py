"""Each folder of tests can be run, changed or deleted by itself."""

import re

from tests.support.documented import ROOT

SHARED = {"support", "model"}


def test_a_folder_of_tests_imports_only_itself_and_the_shared_helpers():
    imports = {
        (path.relative_to(ROOT / "tests"), imported)
        for path in (ROOT / "tests").rglob("*.py")
        for imported in re.findall(r"^ *(?:from|import) tests\.(\w+)", path.read_text(), re.M)
    }

    assert {imported for _, imported in imports} >= SHARED
    assert [(path, name) for path, name in imports if name not in {path.parts[0], *SHARED}] == []
