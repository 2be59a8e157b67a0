"""The report of a million cashed-out bets, by the command and by the route, and taps beside it."""

import asyncio
import itertools
import json
import os
import subprocess
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

import httpx
import uvloop

from tests.long.benchmarks.gateway import Crowd
from tests.long.benchmarks.past_cashouts import DAYS, add_past_cashouts
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import cpu_seconds
from tests.support.identity import signed

PAST_BETS, TAPPABLE_BETS = 1_000_000, 20_000
TAPS_A_SECOND, SECONDS_ALONE = 25, 10


def run(rig, _options):
    past, tappable = rig.sized(PAST_BETS), rig.sized(TAPPABLE_BETS)
    today = datetime.now(UTC).date()
    month = {"to": str(today - timedelta(1))}  # This leaves out the taps' own cashouts.
    last_days = month | {"from": str(today - timedelta(DAYS // 6))}
    margin = {"margin": "0.08"}
    with rig.store(tappable, audited=False) as url:
        with rig.bed(url) as bed:
            add_past_cashouts(bed, past)
            commands = {
                "By day": measure_command(rig, bed, month, past),
                "By group": measure_command(rig, bed, month | {"by": "group"}, past),
                "By day, with a margin": measure_command(rig, bed, month | margin, past),
            }
        with rig.bed(url, "quote", "commit", "gateway") as bed:
            bed.publish_markets()
            works = {
                "Nothing": partial(time.sleep, rig.eased(SECONDS_ALONE)),
                "The command": partial(measure_command, rig, bed, month, past),
                "The route": partial(ask_route, bed, month),
                "The route, for a sixth, with a margin": partial(
                    ask_route, bed, last_days | margin
                ),
            }
            taps = uvloop.run(tap_beside_each(bed, works, iter(range(tappable))))
    table(
        [f"The command, on {past:,} bets", "Seconds", "Peak MB", "Its CPU, s", "PostgreSQL's"],
        [[name, *map(number, figures)] for name, figures in commands.items()],
    )
    table(
        ["Taps over HTTP beside", "Seconds", "A tap's median, ms", "p99"],
        [[name, *map(number, figures)] for name, figures in taps.items()],
    )
    seconds, peaks_mb, *_ = zip(*commands.values(), strict=True)
    alone_ms, *beside_ms = (figures[1] for figures in taps.values())
    return [
        Target("The slowest report by the command, in seconds", max(seconds), "under", 60),
        Target("Its largest peak of memory, in MB", max(peaks_mb), "under", 300),
        Target(
            "A tap's median beside a report ÷ alone", max(beside_ms) / alone_ms, "at most", 1.25
        ),
    ]


def measure_command(rig, bed, options, expected):
    """Its seconds, its peak memory in MB, and its own and PostgreSQL's seconds of CPU."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    # GNU time is not everywhere, and a child's ru_maxrss starts at the size of its parent.
    script = (
        "import atexit, runpy, sys;"
        "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()));"
        "runpy.run_module('cashout_tools', run_name='__main__')"
    )
    command = [rig.version.python, "-P", "-c", script, "report", "--format=json", *flags]

    def used():
        return time.monotonic(), sum(os.times()[2:4]), cpu_seconds(rig.stack.postgres)

    before = used()
    ended = subprocess.run(command, env=os.environ | bed.settings, capture_output=True, text=True)
    seconds, *cpu = (end - start for start, end in zip(before, used(), strict=True))
    assert ended.returncode == 0, ended.stderr
    totals = json.loads(ended.stdout)["totals"]
    assert sum(each["cashouts"] + each["reversed_cashouts"] for each in totals) == expected
    assert not any(each.get("no_evidence_cashouts") for each in totals)
    return seconds, int(ended.stderr.partition("VmHWM:")[2].split()[0]) / 1024, *cpu


def ask_route(bed, options):
    token = signed(bed.settings["CASHOUT_JWT_KEY"], scope="finance")
    answer = httpx.get(
        f"{bed.replica('gateway').url}/v1/report",
        params=options,
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=300,
    )
    assert answer.raise_for_status().json()["rows"]


async def tap_beside_each(bed, works, numbers):
    """By name: how long the work took, and the median and p99 of the taps made meanwhile."""
    crowd, figures = Crowd(bed), {}
    async with crowd.session() as http:
        await crowd.tap(http, list(itertools.islice(numbers, TAPS_A_SECOND)))  # To warm up.
        for name, work in works.items():
            began, taps = time.monotonic(), []
            working = asyncio.create_task(asyncio.to_thread(work))
            while not working.done():
                taps.append(asyncio.create_task(crowd.tap(http, [next(numbers)])))
                await asyncio.wait([working], timeout=1 / TAPS_A_SECOND)
            working.result()
            seconds = time.monotonic() - began
            times_ms = sorted(1000 / per_second for per_second in await asyncio.gather(*taps))
            figures[name] = seconds, median(times_ms), times_ms[len(times_ms) * 99 // 100]
    return figures
