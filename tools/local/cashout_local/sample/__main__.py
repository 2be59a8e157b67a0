"""`python -m cashout_local.sample`. Its data and its signing key are deleted when it ends."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import typer

from cashout_client.backend import Engine
from cashout_connection.settings import KafkaSettings
from cashout_contracts.bets import RegisterBet, SettleBet
from cashout_contracts.errors import CashoutError
from cashout_contracts.markets import MarketUpdated
from cashout_contracts.sources import SourceHeartbeat, SourceStatus
from cashout_local.demo.run import clear_inherited_settings
from cashout_local.sample import bets
from cashout_local.sample.markets import SOURCE
from cashout_local.sample.match import FULL_TIME_SECONDS, SECONDS_PER_MATCH_MINUTE, Match
from cashout_local.sign_in import Signer
from cashout_local.stack import Stack, running_stack
from cashout_local.stack.service import CORE_SERVICES
from cashout_operator.terminal import plain_errors, print_line

_SIGNED_IN_SECONDS = 7 * 24 * 3600
_STARTED_AT = datetime.now(UTC)


def main() -> None:
    """Run a temporary stack with sample bets and a simulated match, until Ctrl-C."""
    clear_inherited_settings()
    with (
        plain_errors(),
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="cashout-sample-") as directory,
        running_stack(Path(directory), services=CORE_SERVICES) as stack,
    ):
        asyncio.run(_run(stack))
    print_line("Stopped. The sample data is gone.")


async def _run(stack: Stack) -> None:
    signer, url = Signer(jwt_key=stack.settings["CASHOUT_JWT_KEY"]), stack.services["gateway"].url
    customer = signer.token(bets.ACCOUNT, _SIGNED_IN_SECONDS)
    staff = signer.token("sample-staff", _SIGNED_IN_SECONDS, ("support", "operator", "finance"))
    async with Engine(KafkaSettings(kafka_bootstrap=stack.kafka.bootstrap)) as engine:
        await _send_markets(engine, [], datetime.now(UTC))
        await _send_commands(engine, bets.other_bets(_STARTED_AT))
        print_line()
        print_line("Open your bets, signed in as a sample customer. Ctrl-C stops everything.")
        print_line()
        print_line(f"  {url}/#token={customer}")
        print_line()
        print_line(f"Open the staff's console, and search for {bets.ACCOUNT}.")
        print_line()
        print_line(f"  {url}/console#token={staff}")
        print_line()
        for match in bets.live_matches():
            await _play(match, engine, stack)


async def _play(match: Match, engine: Engine, stack: Stack) -> None:
    match_bets = match.bets(bets.ACCOUNT)
    await _send_commands(engine, match_bets)
    print_line(f"Kick-off: {match.name}")
    for second in range(FULL_TIME_SECONDS + 1):
        stack.check()
        now = datetime.now(UTC)
        await _send_markets(engine, match.updates(second, now), now)
        if (score := match.score(second)) != match.score(second - 1):
            minute = second // SECONDS_PER_MATCH_MINUTE
            print_line(
                f"  {minute}' Goal, {score[0]}-{score[1]}. Cashout is suspended for a moment."
            )
        await asyncio.sleep(1)
    await _send_commands(engine, [match.settlement(bet) for bet in match_bets])
    print_line("  Full time. The bets on it are settled.")


async def _send_markets(engine: Engine, live: Sequence[MarketUpdated], now: datetime) -> None:
    heartbeat = SourceHeartbeat(source=SOURCE, as_of=now, status=SourceStatus.UP)
    await asyncio.gather(*map(engine.publish, [*live, *bets.other_updates(now, _STARTED_AT)]))
    await engine.publish(heartbeat)


async def _send_commands(engine: Engine, commands: Sequence[RegisterBet | SettleBet]) -> None:
    for command in commands:
        if (result := await engine.ask(command)).reason:
            raise CashoutError(f"{command.bet_id} was refused: {result.reason}")


typer.run(main)
