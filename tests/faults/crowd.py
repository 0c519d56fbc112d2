"""Two bursts, with some recipients who always fail, to show that mail keeps flowing.

The first meets the faults, and a provider in trouble until they stop. The second comes two hours
later, on top of whatever the faults have left behind, and is held to the rate.
"""

from bisect import bisect_left
from datetime import timedelta
from functools import partial
from itertools import pairwise

from hourhand.model import Answer, Policy
from hourhand.service import subscriptions
from hourhand.service.health import switch
from hourhand.service.subscriptions.drafts import parse_draft
from tests.faults.promises import expect
from tests.support.world import fields

SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
BULK = ["plain", "sourced", *(f"bulk{n}" for n in range(5))]
REPORTS = [
    *(Policy(name=name) for name in (*BULK[2:], "small")),
    Policy(name="hooks", channel="webhook", resend_unknown=True),
]
DRAIN_SECONDS = 350
"""Longer than a worker lives."""
RECOVERY = timedelta(minutes=50)
"""A dead invocation's messages stay hidden for 30 minutes, and a back-off lasts up to 15."""


class Crowd:
    def __init__(self, episode, end, trouble):
        self._episode, self._witness, self._end = episode, episode.witness, end
        self._scheduler, self._random = episode.scheduler, episode.random
        self._rate = episode.engine.settings.send_rate
        self._first_at, self._second_at = end - 90 * MINUTE, end + 120 * MINUTE
        self._trouble = trouble
        self._stoppage = self._random.choice([None, None, "workers", "halt"])
        self._free_at = self._second_at + (10 * MINUTE if self._stoppage else 0 * MINUTE)
        self._small_at = self._free_at + 3 * MINUTE

    def live(self):
        self._sleep_until(self._first_at - 60 * MINUTE)
        first = {"plain": 100, "sourced": 20, "bulk0": 20}
        self._save([*self._mails("first", first, self._first_at), *self._sick(self._first_at)])
        self._save(self._mails("sick-killer-", {"sourced": 1}, self._first_at))
        self._sleep_until(self._first_at - MINUTE)
        if self._trouble:
            self._episode.provider.spells["plain"] = Answer(self._trouble)
        self._sleep_until(self._end)
        self._episode.provider.spells.clear()
        self._sleep_until(self._end + RECOVERY)
        self._judge_first_burst()

        each, at = round(DRAIN_SECONDS * self._rate / len(BULK)), self._second_at
        self._save([*self._mails("second", dict.fromkeys(BULK, each), at), *self._sick(at)])
        self._save(self._mails("quiet", {"sourced": 2 * each}, at))
        self._save(self._mails("small", {"small": 5}, self._small_at))
        self._save(self._hooks("sick-retryable-hook", "hanging", 50))
        self._save(self._hooks("well", "well", 30))
        self._sleep_until(at - MINUTE)
        if self._stoppage == "workers":
            self._episode.stop_workers(self._free_at)
        elif self._stoppage == "halt":
            switch.halt(self._episode.engine)
            self._sleep_until(self._free_at - SECOND)
            switch.unhalt(self._episode.engine)
        self._sleep_until(self._free_at + 20 * MINUTE)
        self._judge_second_burst()
        self._save(self._mails("evidence", {"plain": 1}, self._free_at + 40 * MINUTE))

    def _judge_first_burst(self):
        tries = self._witness.sending.tries
        for row in self._rows("first"):
            in_time = row.settled_at and row.settled_at <= self._end + RECOVERY
            expect(in_time, "6: still waiting long after the faults stopped", row)
        if self._trouble == "unknown":
            silent = [
                t for t in tries if self._first_at <= t.at < self._end and t.key[1] == "plain"
            ]
            expect(len(silent) < 75, "6: silence did not hold the report", len(silent))

    def _judge_second_burst(self):
        tries = self._witness.sending.tries
        self._judge_drain([each for each in tries if each.key.report != "hooks"])
        # A runner that one delivery kills keeps its messages until their holds have run out.
        for name, at, seconds in [("small", self._small_at, 30), ("well", self._free_at, 8)]:
            allowed = seconds * SECOND + self._lost_to_crashes(at, at + MINUTE)
            for row in self._rows(name):
                in_time = row.accepted_at and row.accepted_at - at <= allowed
                expect(in_time, "6: held up by others", row)

    def judge(self):
        for row in self._rows("sick-refused"):
            expect(row.state in ("failed", "unknown"), "6: refused, and never failed", row)
        reads = [at for at in self._witness.sending.quota_reads if at > self._end + RECOVERY]
        expect(all(b - a > SECOND for a, b in pairwise(reads)), "6: two asked for the quota", reads)

    def _judge_drain(self, tries):
        rows, quiet = self._rows("second"), self._rows("quiet")
        left = sum(row.open for row in rows + quiet)
        expect(not left, "6: the backlog drained too slowly", f"{left} are left")
        expect(all(row.state == "sent" for row in rows), "6: a healthy mail did not go", rows)
        start, end = self._free_at, max(row.settled_at for row in rows + quiet)
        times = [each.at for each in tries if start <= each.at <= end]
        seconds = (end - start - self._lost_to_crashes(start, end)).total_seconds()
        share = len(times) / seconds / self._rate
        expect(share >= 0.85, "6: the backlog drained too slowly", f"{share:.0%} of the rate")
        expect(len(rows) > 0.75 * len(times), "6: the sick used up the rate", len(times))
        most = max(bisect_left(times, at + MINUTE) - n for n, at in enumerate(times))
        # Slots that a slow source held on to are used late, up to what a worker has in hand.
        expect(most <= 60 * self._rate + 25, "the rate was exceeded", f"{most} in a minute")
        spans = self._episode.workers.invocations
        busy = sum(
            (min(b, end) - max(a, start) for a, b in spans if a < end and b > start), 0 * SECOND
        )
        expect(
            busy < 6 * (end - start), "6: waiting workers fill the account", busy / (end - start)
        )

    def _lost_to_crashes(self, start, end):
        return 20 * SECOND * sum(start - MINUTE <= at <= end for at in self._witness.killings)

    def _rows(self, prefix):
        rows = [row for key, row in self._witness.rows.items() if key.account.startswith(prefix)]
        saved = sum(key.account.startswith(prefix) for key in self._witness.subscriptions)
        expect(len(rows) == saved > 0, "3: came due and left no row", prefix)
        return rows

    def _sick(self, at):
        kinds = {"refused": 6, "retryable": 2, "throttled": 1, "no_mailbox": 1}
        for kind, count in kinds.items():
            yield from self._mails(f"sick-{kind}-{at:%H}", {"plain": count}, at)
        yield from self._mails(f"sick-hung-{at:%H}", {"sourced": 1}, at)

    def _mails(self, name, counts, at, **more):
        when = {"every": "once", "start": at.date().isoformat(), "at": f"{at:%H:%M}"}
        return [
            fields(f"{name}{report}{n}", report=report, **when, **more)
            for report, count in counts.items()
            for n in range(count)
        ]

    def _hooks(self, name, host, count):
        return self._mails(
            name, {"hooks": count}, self._second_at, to=f"https://{host}.example.com"
        )

    def _save(self, people):
        engine = self._episode.engine
        drafts = [parse_draft(each, engine.reports) for each in people]
        while drafts := [each for each in drafts if each.key not in self._witness.subscriptions]:
            self._scheduler.start("user", partial(subscriptions.save, engine, drafts))
            self._scheduler.sleep(5)

    def _sleep_until(self, instant):
        self._scheduler.sleep(max((instant - self._scheduler.now()).total_seconds(), 0))
