"""pyproject.toml has the project's one version, and all else that is released repeats it."""

import json
import tomllib
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.documented import ROOT

PLACES = [
    ("contracts/pyproject.toml", ["project", "version"]),  # The Python client is part of it.
    ("contracts/clients/typescript/package.json", ["version"]),
    ("package-lock.json", ["packages", "contracts/clients/typescript", "version"]),
    ("contracts/clients/dart/pubspec.yaml", ["version"]),
    ("contracts/clients/kotlin/pom.xml", ["version"]),
    ("tests/clients/apps/kotlin/pom.xml", ["dependencies", "dependency", "version"]),
    ("contracts/schemas/asyncapi.json", ["info", "version"]),
    ("contracts/schemas/openapi.json", ["info", "version"]),
    ("deploy/helm/cashout/Chart.yaml", ["version"]),
    ("deploy/helm/cashout/Chart.yaml", ["appVersion"]),  # It is the default image tag.
]
PARSERS = {".json": json.loads, ".toml": tomllib.loads, ".yaml": yaml.safe_load}


def read(file, keys):
    path = ROOT / file
    if path.suffix == ".xml":
        return ElementTree.parse(path).findtext("/".join(f"{{*}}{key}" for key in keys))
    value = PARSERS[path.suffix](path.read_text("utf-8"))
    for key in keys:
        value = value[key]
    return value


@pytest.mark.parametrize(("file", "keys"), PLACES)
def test_each_part_has_the_projects_version(file, keys):
    assert read(file, keys) == read("pyproject.toml", ["project", "version"])
