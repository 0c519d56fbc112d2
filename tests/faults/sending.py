"""The part of the witness that watches workers: doubt, blame, neighbours and the rate."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from hourhand.model import Answer, DeliveryKey
from hourhand.records.notes import PACE, OptOut
from tests.faults.processes import Process, current
from tests.faults.promises import expect

HOUR = timedelta(hours=1)


@dataclass
class Mark:
    """One `sending` mark, and what followed it."""

    process: Process
    began_at: datetime
    answer: Answer | None = None
    failed_writes: int = 0


class Try(NamedTuple):
    at: datetime
    key: DeliveryKey
    answer: Answer


class Sending:
    def __init__(self, scheduler, settings):
        self._now, self._settings = scheduler.now, settings
        self._marks, self._in_flight = {}, {}
        self._claimed_at, self._refused_at, self._accepted_at = {}, {}, {}
        self._killers, self._readdressed = set(), defaultdict(list)
        self.suppressed = {}
        """When the call that suppressed each address returned."""
        self._opt_outs = {}
        """Each note's time of filing, time of removal, and address and report."""
        self.opted_out = {}
        """From when workers must obey each address's opt-out, until an undoing begins."""
        self.tries, self.quota_reads = [], []
        self.bounced = Counter()
        """By report: failed as unknown mailboxes since its last mail was accepted."""

    def readdressed(self, subscription):
        self._readdressed[subscription.key].append((self._now(), subscription.revision))

    def write_failed(self, row):
        if mark := self._marks.get((row.key, row.token)):
            mark.failed_writes += 1

    def written(self, old, new):
        claim = new.key, new.token
        if new.state in ("claimed", "sending"):
            self._claimed_at.setdefault(claim, self._now())
        self._in_flight.pop(new.key, None)
        if new.state == "sending":
            mark = Mark(current(), new.lease_until - self._settings.lease)
            self._marks[claim] = self._in_flight[new.key] = mark
        elif new.state == "unknown":
            self._judge_doubt(self._marks[claim], new)
        elif (new.state, new.reason) == ("failed", "rejected"):
            self._judge_blame(self._marks[claim], new)

    def sent(self, message, answer, revision, token):
        key, now, process = message.key, self._now(), current()
        mark = self._marks[key, token]
        mark.answer = answer
        self.tries.append(Try(now, key, answer))
        if answer is Answer.ACCEPTED:
            self._accepted_at[key.report] = now
            self.bounced[key.report] = 0
        elif answer in (Answer.REFUSED, Answer.NO_MAILBOX):
            self._refused_at.setdefault(key, mark.began_at)
        for what, barred in (("was suppressed", self.suppressed), ("opted out", self.opted_out)):
            since = barred.get(message.to)
            if since and process.stalled_until < since:
                expect(mark.began_at <= since, f"begun after its address {what}", key)
        for at, newer in self._readdressed[key.subscription]:
            stale = revision < newer and at < self._claimed_at[key, token]
            expect(not stale, "begun for an address that had been replaced", key)

    def fetching(self, key, dies):
        if key in self._killers:
            beside = [k for k, mark in self._in_flight.items() if mark.process is current()]
            left = [k for k in beside if not self._in_flight[k].failed_writes]
            expect(not left, "6: one that had killed a worker was not tried alone", (key, left))
        if dies:
            self._killers.add(key)

    def dropped(self, note):
        if isinstance(note, OptOut):
            self._opt_outs[note.stamp][1] = self._now()

    def opted_out_during(self, report, digest, start, end):
        return any(
            scope == (digest, report) and since <= end and (until is None or until >= start)
            for since, until, scope in self._opt_outs.values()
        )

    def noted(self, old, new):
        if isinstance(new, OptOut):
            self._opt_outs.setdefault(new.stamp, [self._now(), None, (new.digest, new.report)])
        deadline = current().deadline
        if new.key == PACE and deadline and new.ever > (old.ever if old else 0):
            step = timedelta(seconds=1 / self._settings.send_rate)
            last = new.free_at - step
            expect(last <= deadline, "6: time was booked past the worker's deadline", new)

    def _judge_doubt(self, mark, row):
        """A failing store excuses it only if it failed this very row, and kept doing so."""
        process = mark.process
        gone = process.crashed or process.stalled_until > mark.began_at
        gave_up = mark.failed_writes >= (5 if mark.answer else 3)
        in_doubt = mark.answer is Answer.UNKNOWN or gone or gave_up
        expect(in_doubt, "4: unknown, though nothing was in doubt", row)

    def _judge_blame(self, mark, row):
        if mark.answer is Answer.PERMANENT:
            return
        first = self._refused_at[row.key]
        accepted = self._accepted_at.get(row.key.report)
        if mark.began_at - first >= HOUR and accepted and accepted >= first:
            return
        expect(mark.answer is Answer.NO_MAILBOX, "6: failed on a refusal, with no evidence", row)
        self.bounced[row.key.report] += 1
        # Five, and five more if word of an accepted mail comes late.
        expect(self.bounced[row.key.report] <= 10, "6: a run of bounces was believed", row)
