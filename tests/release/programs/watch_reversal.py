"""A customer's program on a release's client. It prints its bet before and after a reversal."""

import asyncio
import sys

from cashout_client import CashoutClient, FileStorage, HttpTransport


async def main(url, token, account, bet_id, directory):
    transport = HttpTransport(url, token, timeout_seconds=30)
    async with CashoutClient(transport, account=account, storage=FileStorage(directory)) as client:
        changed = asyncio.Event()
        client.subscribe(lambda _: changed.set())

        async def show(version):
            """Once the client has that version in full: an event clears `stake_range`."""
            while not (
                client.state.connection == "live"
                and (bet := client.state.bets[bet_id]).bet_version == version
                and bet.stake_range
            ):
                await changed.wait()
                changed.clear()
            last = bet.last_cashout and bet.last_cashout.amount
            print(bet.state, bet.remaining_stake, bet.cashout_paid, last, bet.pending, flush=True)

        await show(2)
        await show(3)
        print((await client.cash_out(await client.quote(bet_id))).result.cashout.amount)


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 60))
