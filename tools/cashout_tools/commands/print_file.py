"""`cashout print`. The package's `deploy` folder links to the repository's files."""

import re
from enum import StrEnum
from importlib import resources
from typing import Annotated

import typer

# Only characters that neither YAML nor Prometheus's templates give a meaning to.
_DOCS_URL = re.compile(r"https?://[A-Za-z0-9._~:/@%+=,-]+")


class DeployFile(StrEnum):
    GRANTS = "grants.sql"
    ACLS = "acls.sh"
    ALERTS = "alerts.yml"


def print_file(
    file: DeployFile,
    docs_url: Annotated[
        str | None,
        typer.Option(help="For alerts.yml: where your team reads the docs folder."),
    ] = None,
) -> None:
    """Print this version's database grants, Kafka ACL script or Prometheus alerts."""
    text = (resources.files("cashout_tools") / "deploy" / file).read_text("utf-8")
    if docs_url is not None:
        if file is not DeployFile.ALERTS:
            raise typer.BadParameter("only alerts.yml has links", param_hint="--docs-url")
        if not _DOCS_URL.fullmatch(docs_url):
            fault = "must be like https://git.book.example/cashout/docs, with no query"
            raise typer.BadParameter(fault, param_hint="--docs-url")
        text = text.replace('runbook_url: "docs/', f'runbook_url: "{docs_url.removesuffix("/")}/')
    typer.echo(text, nl=False)
