"""What a release's docs show still exists. Each check must also find a removal planted for it."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from tests.release import schemas
from tests.support.releases import CHECKOUT, RELEASES, TODAY, MissingReleaseError, install, run

PROGRAMS = Path(__file__).with_name("programs")


def package_folders(source):
    return sorted(
        marker.parent
        for top in ("contracts", "libs", "services", "tools")
        for marker in (source / top).glob("**/cashout_*/__init__.py")
    )


@cache
def documented_code(version):
    """The examples, and all that the user docs show as code."""
    patterns = ("README.md", "contracts/README.md", "docs/*.md")
    pages = [page.read_text() for pattern in patterns for page in version.source.glob(pattern)]
    code = re.findall(r"```.*?```|`[^`]+`", "\n".join(pages), re.DOTALL)
    return "\n".join(code + [file.read_text() for file in version.source.glob("examples/*.py")])


def documented(names, version):
    """The names of which each part, as in `Class.method.parameter`, is a word of that code."""
    words = set(re.findall(r"\w+", documented_code(version)))
    return {name for name in names if words.issuperset(re.findall(r"\w+", name))}


def missing_python_names(release, version):
    pattern = r"\b(cashout_client|cashout_contracts\.\w+)(?: import |\.\w)"
    modules = set(re.findall(pattern, documented_code(release)))

    def names(of):
        path = os.pathsep.join(str(folder.parent) for folder in package_folders(of.source))
        program, environment = PROGRAMS / "list_python_names.py", os.environ | {"PYTHONPATH": path}
        return set(run(of.python, program, *modules, env=environment).splitlines())

    return documented(names(release) - names(version), release)


def missing_typescript_names(release, version):
    gone = typescript_names(release) - typescript_names(version)
    return documented({name.removeprefix("type ") for name in gone}, release)


@cache
def operator_names(version):
    folders = package_folders(version.source)
    return set(run(version.python, PROGRAMS / "list_operator_names.py", *folders).splitlines())


@cache
def typescript_names(version):
    [client] = [
        manifest.parent
        for top in ("contracts", "libs")
        for manifest in (version.source / top).glob("**/package.json")
        if json.loads(manifest.read_text()).get("name") == "@cashout/client"
    ]
    node = (sys.executable, "-m", "cashout_local.node", "node")
    names = run(*node, PROGRAMS / "list_typescript_names.js", client / "src/index.ts")
    return set(names.splitlines())


def test_the_python_names_and_arguments_in_the_docs_are_kept(release):
    assert missing_python_names(release, TODAY) == set()


def test_topics_messages_and_routes_keep_their_names_and_need_no_new_input(release):
    assert schemas.breaking_changes(release.source, TODAY.source) == []


def test_commands_flags_settings_and_metrics_keep_their_names(release):
    assert operator_names(release) - operator_names(TODAY) == set()


def test_the_typescript_names_in_the_docs_are_kept(release):
    assert missing_typescript_names(release, TODAY) == set()


def test_a_clone_without_the_release_is_told_what_to_do(tmp_path):
    run("git", "clone", "--depth", "1", "--no-checkout", CHECKOUT.as_uri(), tmp_path)
    with pytest.raises(MissingReleaseError, match="git fetch --unshallow"):
        install(RELEASES[0], tmp_path)


# Removals are planted in a copy of the first release, whose text never changes.


@pytest.fixture(scope="module")
def first():
    return install(RELEASES[0])


@pytest.fixture
def planted(first, tmp_path):
    return replace(first, source=shutil.copytree(first.source, tmp_path / "source"))


def edit(version, path, old, new):
    file = version.source / path
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def edit_json(version, name, change):
    file = version.source / "contracts/schemas" / name
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def test_planted_python_removals_are_found_if_the_docs_show_them(first, planted):
    client, consumer = (
        "contracts/cashout_client/client.py",
        "contracts/cashout_contracts/consumer.py",
    )
    edit(planted, client, "def cancel_order(", "def cancel(")
    edit(planted, client, "account: str,", "owner: str,")
    edit(planted, consumer, "RecentEvents", "LatestEvents")
    edit(planted, consumer, "parse_event", "read_event")  # No page shows it.
    missing = missing_python_names(first, planted)
    assert missing >= {
        "cashout_client CashoutClient.cancel_order",
        "cashout_client CashoutClient.account",
        "cashout_contracts.consumer RecentEvents",
    }
    assert not any("parse_event" in name for name in missing)


def test_planted_schema_changes_are_found(first, planted):
    changes = {
        "asyncapi.json": lambda api: api["channels"]["bulk"]["messages"].pop("bet.settle"),
        "openapi.json": lambda api: api["paths"].pop("/v1/ledger"),
        "order.place.schema.json": lambda schema: schema["required"].append("expires_at"),
        "quote.offered.schema.json": lambda schema: schema["required"].remove("amount"),
        "bet.register.schema.json": lambda schema: schema["properties"].pop("eligible"),
        "bet.settle.schema.json": lambda schema: schema["definitions"]["Outcome"]["enum"].remove(
            "void"
        ),
    }
    for name, change in changes.items():
        edit_json(planted, name, change)
    (planted.source / "contracts/schemas/bet.reopened.schema.json").unlink()
    assert set(schemas.breaking_changes(first.source, planted.source)) >= {
        "gone: topic cashout.bulk carries bet.settle",
        "gone: GET /v1/ledger",
        "newly required: order.place.expires_at",
        "gone: quote.offered.amount is always sent",
        "gone: bet.register.eligible",
        "gone: bet.settle.outcome = void",
        "gone: bet.reopened",
    }


def test_planted_removals_of_a_command_a_flag_a_setting_and_a_metric_are_found(first, planted):
    edit(planted, "tools/cashout_tools/cli.py", "app.command()(services.migrate)", "")
    edit(planted, "tools/cashout_tools/commands/services.py", '= "notifier"', '= "payer"')
    edit(planted, "tools/cashout_tools/commands/token.py", "hours", "lifetime")
    edit(planted, "libs/runtime/cashout_runtime/settings.py", "batch_size:", "batch_records:")
    edit(planted, "services/gateway/cashout_gateway/hub.py", "gateway_sockets", "sockets")
    assert operator_names(first) - operator_names(planted) == {
        "cashout migrate",
        "cashout serve #0 notifier",
        "cashout token --hours",
        "cashout token --hours is optional",
        "CASHOUT_BATCH_SIZE",
        "CASHOUT_BATCH_SIZE is optional",
        "gauge cashout_gateway_sockets",
    }


def test_planted_typescript_removals_are_found_if_the_docs_show_them(first, planted):
    edit(planted, "libs/client-ts/src/index.ts", "memoryStorage, webStorage", "")
    edit(planted, "libs/client-ts/src/client.ts", "remainingMs(", "msLeft(")
    assert missing_typescript_names(first, planted) == {"webStorage", "CashoutClient.remainingMs"}
