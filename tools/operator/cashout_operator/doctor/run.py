"""Runs every check. A server that cannot be reached is one fault, and the other checks go on."""

import os
from collections.abc import AsyncIterator
from datetime import timedelta

from cashout_contracts.errors import CashoutError
from cashout_gateway.common.jwks import JwksError, fetch_keys
from cashout_gateway.common.settings import SignInSettings
from cashout_kafka.access import missing_rights
from cashout_kafka.inspection import describe_setup
from cashout_operator.doctor.clocks import check_broker_clocks, check_own_clock
from cashout_operator.doctor.findings import Finding, fault, note, ok
from cashout_operator.doctor.postgresql import check_postgresql
from cashout_operator.doctor.topics import check_topics
from cashout_operator.terminal import counted
from cashout_runtime.settings import Settings
from cashout_store.database import Database


async def run_doctor(
    settings: Settings, role: str, replicas: int, min_retention: timedelta
) -> list[Finding]:
    findings: list[Finding] = []

    async def run(name: str, checks: AsyncIterator[Finding]) -> bool:
        try:
            async for finding in checks:
                findings.append(finding)
        except CashoutError as error:
            findings.append(fault(name, str(error)))
            return False
        return True

    async with Database(settings.database_url.get_secret_value(), primary_only=True) as database:
        has_store = await run("PostgreSQL", check_postgresql(settings, database, replicas))
        has_kafka = await run("Kafka", _check_kafka(settings, role, min_retention))
        if has_store:
            await run("clocks", check_own_clock(database))
        if has_store and has_kafka:
            await run("clocks", check_broker_clocks(settings, database))
    await run("sign-in", _check_sign_in(required=role == "gateway"))
    return findings


async def _check_kafka(
    settings: Settings, role: str, min_retention: timedelta
) -> AsyncIterator[Finding]:
    missing = await missing_rights(settings, role)
    for right in missing:
        yield fault("Kafka's rights", f"{role} lacks {right}", "See `cashout print acls.sh`.")
    if not missing:
        yield ok("Kafka's rights", f"none that {role} needs was refused")
    for finding in check_topics(settings, await describe_setup(settings), min_retention):
        yield finding


async def _check_sign_in(*, required: bool) -> AsyncIterator[Finding]:
    names = (f"CASHOUT_{name}".upper() for name in SignInSettings.model_fields if "jw" in name)
    if not required and not any(map(os.environ.get, names)):
        yield note("sign-in", "not checked: none of the gateway's sign-in settings is set")
        return
    for provider in SignInSettings.load().providers():
        whose = f"the provider for {provider.name}"
        if provider.jwks_url is None:
            yield ok("sign-in", f"{whose} has a shared key")
            continue
        try:
            yield ok("sign-in", f"{whose} has {counted(len(await fetch_keys(provider)), 'key')}")
        except JwksError as error:
            yield fault("sign-in", str(error), "Give the jwks_uri of its discovery document.")
