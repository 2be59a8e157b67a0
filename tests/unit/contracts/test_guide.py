import re

from tests.support.documented import ROOT, code_blocks


def examples(*names):
    return [(ROOT / "examples" / name).read_text("utf-8") for name in names]


def test_the_guides_programs_are_the_examples_that_the_tests_run():
    assert code_blocks("python") == examples("upstream.py", "wallet.py")
    assert code_blocks("python", "backend.md") == examples("test_cashout.py")


def test_the_examples_import_only_the_contracts_and_the_one_for_librdkafka_nothing():
    def ours(*names):
        return set(re.findall(r"(?:from|import) (cashout_\w+|tests)", "".join(examples(*names))))

    distribution = {"cashout_client", "cashout_contracts"}
    assert ours("upstream.py", "wallet.py", "test_cashout.py") == distribution
    assert ours("cash_out.py") == set()
