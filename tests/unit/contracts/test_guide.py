import re

from tests.support.documented import ROOT, code_blocks

EXAMPLES = [path.read_text("utf-8") for path in sorted((ROOT / "examples").glob("*.py"))]


def test_the_guides_programs_are_the_examples_that_the_tests_run():
    assert code_blocks("python") == EXAMPLES != []


def test_the_examples_import_nothing_of_ours():
    assert not re.search(r"^\s*(from|import) (cashout|tests)", "".join(EXAMPLES), re.MULTILINE)
