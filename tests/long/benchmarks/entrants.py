"""Starting each contender at a given concurrency."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from cashout_local.stack.ports import port_for
from cashout_local.stack.process import Server
from tests.long.benchmarks.lines import SocketLine


class Shape(NamedTuple):
    processes: int
    workers: int = 1

    def __str__(self):
        return f"{self.processes} × {self.workers}"


class Entrant(NamedTuple):
    name: str
    start: Callable | None
    """Takes a bed and a shape, and returns the line to it. The ceiling has none."""
    shapes: list[Shape]
    taps: int
    """For one trial: enough to keep it busy for some seconds."""


class _Rival(Server):
    def __init__(self, bed, module, replica, workers):
        super().__init__(bed.directory, f"{module}-{replica}")
        self.port = port_for(self.directory, self.name)
        self._command = _python(module, workers, self.port)
        self._settings = bed.settings

    def launch(self):
        self._launch(self._command, env=os.environ | self._settings)

    def is_ready(self):
        return "ready" in self.output().splitlines()


def _python(module, *arguments):
    return [
        sys.executable,
        "-m",
        f"tests.long.benchmarks.contenders.{module}",
        *map(str, arguments),
    ]


def _start_rivals(bed, module, workers):
    """A process for each number of workers."""
    rivals = [_Rival(bed, module, replica, n) for replica, n in enumerate(workers)]
    bed.replicas[module] = rivals
    for rival in rivals:
        rival.start()
    return rivals


def _start_ours(bed, shape):
    bed.start(*["commit"] * shape.processes)
    return bed.line()


def _start_textbook(bed, shape):
    _start_rivals(bed, "textbook", [0] + [shape.workers] * shape.processes)
    return bed.line()


def _start_dbos(bed, shape):
    rivals = _start_rivals(bed, "durable", [shape.workers] * shape.processes)
    line = SocketLine([rival.port for rival in rivals])
    return bed.cleanup.enter_context(closing(line))


def ceiling_per_second(bed, shape, numbers):
    paid = "SELECT count(*) FROM ledger"
    before = bed.query(paid)[0]["count"]
    per_second = subprocess.check_output(
        _python("ceiling", shape.workers),
        input=json.dumps(numbers),
        env=os.environ | bed.settings,
        text=True,
    )
    assert bed.query(paid)[0]["count"] - before == len(numbers)
    return float(per_second)


CORES = max(2, min(os.cpu_count(), 8))
"""More replicas than this would not fit the local PostgreSQL's connections."""
_RIVAL_SHAPES = [Shape(1, 4), *(Shape(CORES, n) for n in (1, 2, 4, 8)), Shape(CORES + 1, 2)]

OURS = Entrant("Cashout", _start_ours, [Shape(1), Shape(CORES), Shape(2 * CORES)], 30_000)
TEXTBOOK = Entrant("Textbook", _start_textbook, _RIVAL_SHAPES, 1500)
DBOS = Entrant("DBOS", _start_dbos, _RIVAL_SHAPES, 600)
CEILING = Entrant("Ceiling", None, [Shape(1, n) for n in (1, CORES, 2 * CORES)], 30_000)
