"""The options of `cashout` that need no server."""

import tomllib

import pytest
import yaml

from tests.support.documented import ROOT
from tests.support.operator import operate


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    shown = operate({}, "--version")
    assert (shown.exit_code, shown.stdout) == (0, f"cashout {version}\n")


@pytest.mark.parametrize("flag", ["--timeout-seconds", "--patience-seconds"])
def test_an_import_reads_its_timeout_under_either_name(flag):
    refused = operate({}, "import", __file__, flag, "0")
    assert refused.exit_code == 2
    assert "Invalid value" in refused.stderr


@pytest.mark.parametrize("name", ["grants.sql", "acls.sh", "alerts.yml"])
def test_a_deployment_file_is_printed_as_it_is(name):
    shown = operate({}, "print", name)
    assert (shown.exit_code, shown.stdout) == (0, (ROOT / "deploy" / name).read_text())


@pytest.mark.parametrize("url", ["https://book.example/a/docs", "https://book.example/a/docs/"])
def test_printed_alerts_link_to_the_docs_at_a_url(url):
    groups = yaml.safe_load(operate({}, "print", "alerts.yml", "--docs-url", url).stdout)["groups"]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]
    pages = {alert["annotations"]["runbook_url"].split("#")[0] for alert in alerts}
    assert pages == {"https://book.example/a/docs/monitoring.md"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["../cli.py"],
        ["grants.sql", "--docs-url", "https://book.example"],
        *(["alerts.yml", "--docs-url", url] for url in ("", "docs", 'http://a"', "http://{{a}}")),
    ],
)
def test_another_file_or_a_url_that_would_break_the_rules_is_refused(arguments):
    refused = operate({}, "print", *arguments)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "Invalid value" in refused.stderr
