"""See ../phone.py."""

import asyncio
import json
import sys

from cashout_client import CashoutClient, FileStorage, HttpTransport, Offer, RetryPolicy


def cashout(operation):
    paid = operation.result and operation.result.cashout
    ids = {"phase": operation.phase, "key": operation.command.key}
    return ids | {"amount": paid and paid.amount, "reason": operation.reason}


def order(request):
    state = request.order and request.order.state
    return {"phase": request.phase, "order_id": request.command.order_id, "state": state}


def shown(state):
    return {
        "connection": state.connection,
        "bets": {
            id_: {"paid": bet.cashout_paid, "value": bet.indicative.amount}
            for id_, bet in state.bets.items()
        },
        "operations": {id_: cashout(each) for id_, each in state.operations.items()},
        "order_requests": {id_: order(each) for id_, each in state.order_requests.items()},
    }


async def main(url, account, token, folder):
    retry = RetryPolicy(attempts=4, base_seconds=0.05, cap_seconds=0.2)
    async with CashoutClient(
        HttpTransport(url, token), account=account, storage=FileStorage(folder), retry=retry
    ) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            match json.loads(line):
                case ["quote", bet_id, stake]:
                    offer = await client.quote(bet_id, stake)
                    answer = (
                        {"amount": offer.amount, "remaining_ms": 1000 * offer.remaining_seconds()}
                        if isinstance(offer, Offer)
                        else {"reason": offer.reason}
                    )
                case ["tap", times]:
                    calls = [client.cash_out(offer) for _ in range(int(times))]
                    answer = list(map(cashout, await asyncio.gather(*calls)))
                case ["retry", bet_id]:
                    answer = cashout(await client.retry(bet_id))
                case ["place", bet_id, stake, least, times]:
                    calls = [
                        client.place_order(bet_id, [(stake, least)]) for _ in range(int(times))
                    ]
                    answer = list(map(order, await asyncio.gather(*calls)))
                case ["stop_loss", bet_id, stake, most]:
                    answer = order(await client.place_order(bet_id, [(stake, None, most)]))
                case ["cancel", bet_id, order_id]:
                    answer = order(await client.cancel_order(bet_id, order_id))
                case ["retry_order", order_id]:
                    answer = order(await client.retry_order(order_id))
                case _:
                    answer = shown(client.state)
            print(json.dumps(answer, default=str), flush=True)


asyncio.run(main(*sys.argv[1:]))
