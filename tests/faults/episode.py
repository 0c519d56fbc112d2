"""One seeded week of users, ticks and workers on unreliable ports."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from random import Random

from hourhand import HourhandError, Schedule
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.tick import tick
from hourhand.dispatch.worker import Worker
from hourhand.model import Policy
from hourhand.service import subscriptions
from hourhand.service.drafts import parse_draft
from hourhand.simulator.simulation import virtual_engine
from tests.faults import unreliable
from tests.faults.processes import Scheduler
from tests.faults.witness import Witness
from tests.support.world import at, fields

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
REPORTS = {
    policy.name: policy
    for policy in (
        Policy(name="plain"),
        Policy(name="sourced", has_source=True, catch_up=1),
        Policy(name="resending", resend_unknown=True),
    )
}
# Saturdays just before clocks change in America, Europe or New Zealand.
STARTS = ["03-13 00:00", "03-27 00:00", "04-03 00:00", "10-30 00:00", "11-06 00:00"]
ZONES = [
    "Europe/Paris",
    "America/New_York",
    "America/Nuuk",
    "Pacific/Auckland",
    "Pacific/Pago_Pago",
]
TIMES = ["01:30", "02:30", "02:34", "09:00", "09:04", "23:30"]
PEOPLE = {"traveller": 5, "pauser": 5, "mover": 4, "juggler": 3, "steady": 40}
"""They change zone and time; pause and delete; close days; edit lists of times; do nothing."""


class Episode:
    def __init__(self, seed, people=PEOPLE, unconditional=None, stalls=0.006):
        self._people = people
        self.random = random = Random(seed)
        self.start = at(random.choice(STARTS))
        self.scheduler = scheduler = Scheduler(self.start, random, stalls)
        self.witness = witness = Witness(scheduler, REPORTS)
        base = virtual_engine(self.start, REPORTS)
        self.engine = replace(
            base,
            clock=scheduler,
            store=unreliable.Store(scheduler, base.store, witness, unconditional),
            queue=unreliable.Queue(scheduler, self._consume),
            random=random,
        )
        self._provider = unreliable.Provider(scheduler, witness)
        self._down_until = {"tick": self.start, "reconcile": self.start}

    def run(self):
        """Raises BrokenPromise, or returns counts of what happened."""
        scheduler, end = self.scheduler, self.start + 7 * DAY
        home = self.random.sample(ZONES, 2)
        for kind, count in self._people.items():
            for number in range(count):
                first = self._first_fields(kind, f"{kind}{number}", home)
                scheduler.start("person", partial(self._live, kind, first, end))
        scheduler.start("cron", self._cron)
        scheduler.start("weather", partial(self._outage, end))
        logging.disable()
        try:
            scheduler.run_until(end)
            scheduler.faulty = False
            scheduler.run_until(end + timedelta(hours=5))
        finally:
            logging.disable(logging.NOTSET)
        self.witness.judge(end)
        counts = Counter(row.state.value for row in self.witness.rows.values() if not row.open)
        changes = sum(len(history) - 1 for history in self.witness.terms.values())
        return counts + Counter(
            deliveries=counts.total(), changes=changes, crashes=scheduler.crashes
        )

    def _consume(self, pack):
        source = unreliable.Source(self.scheduler)
        worker = Worker(self.engine, source, {"email": self._provider}, spawn=lambda run: run())
        return worker.deliver(pack.report, pack.keys, self.scheduler.now() + 3 * MINUTE)

    def _cron(self):
        """Fires as EventBridge does, now and then twice, but skips minutes with nothing near."""
        scheduler, witness = self.scheduler, self.witness
        near = stuck = self.start
        for minute in range(10**6):
            now = scheduler.now()
            if witness.changed:
                witness.changed, rows, never = False, witness.open.values(), now + 999 * DAY
                coming = [each.next_due_at or never for each in witness.subscriptions.values()]
                coming += [row.wake_at for row in rows if row.next_attempt_at]
                near = min(coming, default=never) - 10 * MINUTE
                stuck = min([row.wake_at for row in rows], default=never)
            if now >= near:
                self._fire("tick", tick)
            if minute % 5 == 0 and (now >= stuck or now >= near + 5 * MINUTE):
                self._fire("reconcile", reconcile)
            scheduler.sleep(60)

    def _fire(self, kind, chore):
        now = self.scheduler.now()
        for _ in range(1 + self.scheduler.chance(0.2) if now >= self._down_until[kind] else 0):
            self.scheduler.start(kind, partial(chore, self.engine, now + MINUTE))

    def _outage(self, end):
        self.scheduler.sleep(self.random.uniform(0, 5 * 86400))
        until = min(self.scheduler.now() + timedelta(hours=self.random.choice([1, 3, 30, 80])), end)
        parts = self.random.choice([["tick"], ["workers"], *[["tick", "reconcile", "workers"]] * 2])
        self._down_until.update(dict.fromkeys(parts, until))
        if "workers" in parts:
            self.engine.queue.blocked_until = until

    def _first_fields(self, kind, account, home):
        random = self.random
        first = fields(account, report=random.choice(list(REPORTS)), zone=random.choice(home))
        first["at"] = (
            random.sample(TIMES, 4) if kind in ("juggler", "steady") else random.choice(TIMES)
        )
        if kind == "mover":
            first |= {"every": "week", "on": "tue", "if_closed": random.choice(["before", "after"])}
        return first

    def _live(self, kind, first, end):
        """Creates a subscription, then meddles with it just when it is being staged or sent."""
        scheduler, random = self.scheduler, self.random
        draft = parse_draft(first, REPORTS)
        while draft.key not in self.witness.subscriptions:
            scheduler.start("user", partial(subscriptions.put, self.engine, draft))
            scheduler.sleep(1)
        while kind != "steady":
            schedule = Schedule.load(self.witness.subscriptions[draft.key].schedule)
            due_at = next(schedule.occurrences(scheduler.now())).due_at
            offset = random.choice([-600, -600, -300, -1, 0, 0, 0, 60, random.uniform(-9e4, 9e4)])
            wait = (due_at - scheduler.now()).total_seconds() + offset + random.uniform(-0.1, 0.1)
            scheduler.sleep(max(wait, 30))
            for _ in range(random.choice([0, 1, 1, 2, 3, 4])):
                if scheduler.now() < end - DAY:
                    scheduler.start("user", partial(self._meddle, kind, draft))
                    scheduler.sleep(random.choice([0.02, 0.2, 5, 100]))
            if scheduler.now() >= end - DAY:
                return

    def _meddle(self, kind, draft):
        engine, key, random = self.engine, draft.key, self.random
        edit = partial(subscriptions.edit, engine, key)
        with suppress(HourhandError):
            if kind == "mover":
                days = [(self.start + n * DAY).date() for n in (3, 4) if random.random() < 0.6]
                edit({"closed": days or None})
            elif kind == "juggler":
                edit({"at": random.sample(TIMES, random.randint(1, 4))})
            elif kind == "traveller" or random.random() < 0.3:
                edit(random.choice([{"zone": random.choice(ZONES)}, {"at": random.choice(TIMES)}]))
            elif self.witness.subscriptions[key].deleted:
                subscriptions.put(engine, draft)
            elif not self.witness.subscriptions[key].active:
                subscriptions.resume(engine, key)
            elif random.random() < 0.3:
                subscriptions.delete(engine, key)
            else:
                self.witness.pause_returned(subscriptions.pause(engine, key))
