"""A customer's phone: one of the programs in `apps/`, each a thin shell around one client.

An app is given the gateway's URL, the account, its token and a folder. It reads a JSON array of
strings from each line of its input, calls the client, and writes one line of JSON:

| Line | Answer |
|---|---|
| `quote BET STAKE` | `amount` and `remaining_ms`, or `reason` |
| `tap TIMES` | A list of cashouts, from that many calls at once with the last offer |
| `retry BET` | A cashout: `phase`, `key`, `amount`, `reason` |
| `place BET STAKE AT_LEAST TIMES` | A list of order requests |
| `stop_loss BET STAKE AT_MOST` | An order request |
| `cancel BET ORDER`, `retry_order ORDER` | An order request: `phase`, `order_id`, `state` |
| `state` | `connection`, `bets` (`paid`, `value`), `operations` and `order_requests` |

Every app tries four times, and backs off from 50 ms to 200 ms.
"""

import json
import select
import subprocess

from tests.support.waiting import TIMEOUT_SECONDS, eventually


class Phone:
    def __init__(self, command):
        self._command = command
        self._process = None

    def start(self):
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.ask("state")

    def kill(self):
        with self._process:
            self._process.kill()

    def tell(self, *words):
        print(json.dumps(list(map(str, words))), file=self._process.stdin, flush=True)

    def answer(self):
        output = self._process.stdout
        assert select.select([output], [], [], TIMEOUT_SECONDS)[0], "the app gave no answer"
        return json.loads(output.readline())

    def ask(self, *words):
        self.tell(*words)
        return self.answer()

    def shows(self, expected, *path):
        """Wait until the state has this value at this path."""

        def value():
            found = self.ask("state")
            for name in path:
                found = found.get(name) if found else None
            return found

        eventually(lambda: value() == expected, f"{expected!r} at {path}", every=0.05)
