"""What a campaign did and found."""

import time
from collections import Counter, defaultdict

from tests.long.faults.history import is_final

_BREACHES_SHOWN = 20


class Report:
    def __init__(self, say):
        self.say = lambda line: say(f"{self._elapsed():6.0f} s  {line}")
        self.breaches = []
        self.commands, self.routes, self.orders = Counter(), Counter(), Counter()
        self.answers, self.duplicates, self.totals = Counter(), Counter(), Counter()
        self.recoveries = defaultdict(list)
        """Seconds, for each fault that landed, by its kind."""
        self.seconds = 0
        self._began = time.monotonic()
        self._warned_of = set()

    def fault(self, name, landed, lasted_seconds, recovery_seconds):
        if landed:
            self.recoveries[name].append(recovery_seconds)
        self.totals["faults" if landed else "faults that missed, and were tried again"] += 1
        self.say(
            f"{self.commands.total():>9,} commands  {name}{'' if landed else ' (missed)'}: "
            f"{lasted_seconds:.1f} s, then {recovery_seconds:.1f} s to recover"
        )

    def warn(self, breaches):
        """Show the first breach of each rule as soon as it is known."""
        for breach in breaches:
            if breach.rule not in self._warned_of:
                self._warned_of.add(breach.rule)
                self.say(f"BREACH {': '.join(breach)}")

    def count(self, history):
        self.totals["events"] += len(history.events)
        self.totals["ledger entries"] += len(history.ledger)
        self.totals["cashouts paid"] += sum("cashout" in event for event in history.events)
        self.totals["cashouts reversed"] += sum("cashout_id" in event for event in history.events)
        self.totals["transfers applied"] += len(history.applied or ())
        for event in history.events:
            if "order" in event:
                self.orders[f"became {event['order']['state']}"] += 1
                if event["order"].get("cause") == "disabled":
                    self.orders[f"{event['order']['state']} by a stop"] += 1
                if any("at_most" in step and "paid" in step for step in event["order"]["steps"]):
                    self.orders["changed with a stop-loss filled"] += 1
            elif "order_id" in event:
                self.orders[f"step {event['type'].removeprefix('cashout.')}"] += 1
        for answer in history.results:
            words = (answer["status"], answer.get("reason"), answer.get("cause"))
            repeat = " (replayed)" if answer.get("replayed") and is_final(answer) else ""
            self.answers[", ".join(filter(None, words)) + repeat] += 1

    def finish(self):
        self.seconds = self._elapsed()

    def __str__(self):
        slowest = max((max(each) for each in self.recoveries.values()), default=0)
        faults = {n: f"{len(s)} | {max(s):.1f}" for n, s in sorted(self.recoveries.items())}
        totals = {
            "commands": self.commands.total(),
            "failovers": len(self.recoveries.get("PostgreSQL failover", ())),
            "restores": len(self.recoveries.get("PostgreSQL restore", ())),
            **self.totals,
            "breaches": len(self.breaches),
            "slowest recovery": f"{slowest:.1f} s",
            "duration": f"{self.seconds:.0f} s",
        }
        tables = [
            _table("Commands | Count", dict(self.commands.most_common())),
            _table("Sent with | Count", dict(self.routes.most_common())),
            _table("Faults | Landed | Slowest recovery (s)", faults),
            _table("Answers | Count", dict(sorted(self.answers.items()))),
            _table("Orders | Count", dict(sorted(self.orders.items()))),
            _table("Duplicates seen | Count", dict(sorted(self.duplicates.items()))),
            _table("In all | ", totals),
        ]
        if self.breaches:
            tables.append(_table("Breaches | Count", Counter(b.rule for b in self.breaches)))
            tables.append("\n".join(map(": ".join, self.breaches[:_BREACHES_SHOWN])))
        return "\n\n".join(tables)

    def _elapsed(self):
        return time.monotonic() - self._began


def _table(heading, rows):
    lines = [f"| {heading} |", "|---" * (heading.count("|") + 1) + "|"]
    lines += [f"| {k} | {f'{v:,}' if isinstance(v, int) else v} |" for k, v in rows.items()]
    return "\n".join(lines)
