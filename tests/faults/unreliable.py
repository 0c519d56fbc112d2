"""The ports at their worst: everything that their contracts allow them to do wrong."""

from collections import deque
from datetime import timedelta

from greenlet import getcurrent

from hourhand.model import Answer, Message, Outcome, Quota
from hourhand.ports import Backlog, Page


class Unreliable:
    def __init__(self, scheduler):
        self.scheduler, self.random, self.chance = scheduler, scheduler.random, scheduler.chance

    def call(self, function, *arguments):
        self._edge()
        result = function(*arguments)
        self._edge()
        return result

    def _edge(self):
        self.scheduler.hazard()
        if self.chance(0.002):
            getcurrent().troubled = True
            raise ConnectionError


class Table(Unreliable):
    def __init__(self, scheduler, table, on_write, unconditional):
        super().__init__(scheduler)
        self.real, self._on_write, self._unconditional = table, on_write, unconditional

    def get(self, keys):
        return self.call(self.real.get, keys)

    def remove(self, records):
        return self.call(self.real.remove, records)

    def page(self, *arguments, **options):
        return self.call(lambda: self.real.page(*arguments, **options))

    def swap(self, changes):
        assert len({new.key for _, new in changes}) == len(changes)
        cut = self.random.randrange(len(changes)) if self.chance(0.3) and changes else 0
        parts = [part for part in (changes[:cut], changes[cut:]) if part]
        won = [each for part in parts for each in self.call(self._swap, part)]
        return [each and not self.chance(0.02) for each in won]

    def _swap(self, changes):
        if self._unconditional:
            stored, kind = self.real.get([new.key for _, new in changes]), getcurrent().kind
            changes = [
                (stored.get(new.key) if self._unconditional(kind, old, new) else old, new)
                for old, new in changes
            ]
        won = self.real.swap(changes)
        for (old, new), ok in zip(changes, won, strict=True):
            if ok:
                self._on_write(old, new)
        return won


class Store(Unreliable):
    """Its indexes miss rows, and show rows as they once were."""

    shards = 1

    def __init__(self, scheduler, store, witness, unconditional=None):
        super().__init__(scheduler)
        self.real, self._witness = store, witness
        self._former_subscriptions, self._former_rows = deque(maxlen=12), deque(maxlen=12)
        self.subscriptions = Table(scheduler, store.subscriptions, self._saved, unconditional)
        self.deliveries = Table(scheduler, store.deliveries, self._written, unconditional)
        self.notes = Table(scheduler, store.notes, lambda old, new: None, None)

    def _saved(self, old, new):
        self._witness.saved(new)
        if old and old.next_due_at:
            self._former_subscriptions.append(old)

    def _written(self, old, new):
        self._witness.written(old, new)
        if old and old.lane:
            self._former_rows.append(old)

    def each_shard(self, read):
        return [read(0)]

    def due(self, shard, until, after, limit):
        items, following = self.call(self.real.due, shard, until, after, limit)
        if self.chance(0.3):
            former = [each for each in self._former_subscriptions if each.next_due_at <= until]
            items = list(
                {each.key: each for each in self._some(items) + self._some(former)}.values()
            )
        return Page(items, following)

    def lane(self, lane, report, shard, until, after, limit):
        keys, following = self.call(self.real.lane, lane, report, shard, until, after, limit)
        if self.chance(0.3):
            former = [r.key for r in self._former_rows if (r.lane, r.key.report) == (lane, report)]
            keys = list(dict.fromkeys(self._some(keys) + self._some(former)))
        return Page(keys, following)

    def ledger(self, key, since):
        return self.call(self.real.ledger, key, since)

    def purge(self, now):
        self.call(self.real.purge, now)

    def _some(self, items):
        return [each for each in items if self.random.random() < 0.7]


class Queue(Unreliable):
    """Loses, repeats and reorders messages, and brings back those that were not acknowledged."""

    def __init__(self, scheduler, consume):
        super().__init__(scheduler)
        self._consume = consume
        self._messages = {}
        self.blocked_until = scheduler.now()

    def put(self, packs, now):
        for pack in packs:
            self.call(self._put, pack)

    def backlog(self, report, now):
        def count():
            taken = [t for name, at, t in self._messages.values() if name == report and at <= now]
            return Backlog(taken.count(False), taken.count(True))

        return self.call(count)

    def _put(self, pack):
        copies = 0 if self.chance(0.03) else 2 if self.chance(0.25) else 1
        for _ in range(copies):
            late = self.random.uniform(0, 400) if self.chance(0.1) else -self.random.random()
            self._offer(pack, pack.ready_at + timedelta(seconds=late))

    def _offer(self, pack, at):
        number = self.scheduler.step()
        self._messages[number] = pack.report, at, False

        def receive():
            if (wait := self.blocked_until - self.scheduler.now()) > timedelta():
                self.scheduler.sleep(wait.total_seconds())
            self._messages[number] = pack.report, at, True
            finished = False
            try:
                finished = not self._consume(pack)
            finally:
                del self._messages[number]
                if not finished:
                    self._offer(
                        pack, self.scheduler.now() + timedelta(seconds=self.random.uniform(1, 400))
                    )

        self.scheduler.start("worker", receive, at)


class Source(Unreliable):
    def compose(self, subscription, delivery):
        return self.call(lambda: Message(key=delivery.key, to=subscription.to, body=b""))


class Provider(Unreliable):
    TROUBLE = (Answer.RETRYABLE,) * 4 + (Answer.THROTTLED, Answer.PERMANENT, Answer.UNKNOWN)

    def __init__(self, scheduler, witness):
        super().__init__(scheduler)
        self._witness = witness

    def send(self, message):
        self.scheduler.hazard()
        answer = self.random.choice(self.TROUBLE) if self.chance(0.1) else Answer.ACCEPTED
        taken = answer is Answer.ACCEPTED or (answer is Answer.UNKNOWN and self.chance(0.5))
        self._witness.sent(message.key, answer, taken)
        self.scheduler.hazard()
        return Outcome(answer)

    def quota(self):
        return Quota()
