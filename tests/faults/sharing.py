"""Someone whose address has several subscriptions, who unsubscribes and changes their mind."""

from hourhand.clock import EPOCH
from hourhand.dispatch.opt_outs import INDEX_LAG
from hourhand.records.holds import OBEYED_WITHIN
from hourhand.records.opt_outs import is_filed, scope_for
from hourhand.service import subscriptions
from hourhand.service.subscriptions.drafts import parse_draft
from hourhand.service.subscriptions.visits import visit
from tests.faults.promises import expect
from tests.support.links import link_to

MOST_ACCOUNTS = 6


class Sharer:
    """Their first subscription goes to someone else half-way, which makes its link an old one."""

    def __init__(self, episode, real_engine, first):
        self._engine, self._real, self._first = episode.engine, real_engine, first
        self._scheduler, self._random, self._witness = (
            episode.scheduler,
            episode.random,
            episode.witness,
        )
        self._address, self._key = first["to"], parse_draft(first, real_engine.reports).key
        self._settled_at = self._stalled_at = EPOCH
        self._undoings_begun = self._undoings_ended = 0
        self._links = {self._key: link_to(self._real, self._key)}
        self._scope = scope_for(self._real.hashed, self._witness.subscriptions[self._key])

    def meddle(self):
        actions = [*[self._unsubscribe, self._resubscribe, self._join] * 3, self._leave]
        action, began_at = self._random.choice(actions), self._scheduler.now()
        try:
            action()
            if action in (self._unsubscribe, self._resubscribe):
                self._settled_at = max(self._settled_at, began_at)
        finally:
            if self._scheduler.now() - began_at >= INDEX_LAG:
                self._stalled_at = self._scheduler.now()

    def judge(self):
        """Every subscription of the address has come to agree with the opt-out.

        A request that stalled past the tick's follow-up can leave one unsubscribed, until the next.
        """
        filed = is_filed(self._real.hashed, self._scope)
        for each in self._witness.subscriptions.values():
            excused = not each.active and self._stalled_at > self._settled_at
            if each.to == self._address and not excused:
                expect(each.active != filed, "an opt-out and a subscription disagree", each)
        for terms in self._witness.terms[self._key]:
            each = terms.subscription
            trespass = each.changed_by == "recipient" and each.to != self._address
            expect(not trespass, "an old link changed another person's subscription", each)

    def _visit(self):
        return visit(self._engine, self._random.choice(list(self._links.values())))

    def _unsubscribe(self):
        settled = self._undoings_ended
        self._visit().unsubscribe()
        if self._undoings_begun == settled:
            since = self._scheduler.now() + OBEYED_WITHIN
            self._witness.sending.opted_out.setdefault(self._address, since)

    def _resubscribe(self):
        self._undoings_begun += 1
        self._witness.sending.opted_out.pop(self._address, None)
        try:
            self._visit().resubscribe()
        finally:
            self._undoings_ended += 1

    def _join(self):
        account = f"{self._key.account}.{self._random.randrange(MOST_ACCOUNTS)}"
        draft = parse_draft(self._first | {"account": account}, self._engine.reports)
        subscriptions.put(self._engine, draft)
        self._links[draft.key] = link_to(self._real, draft.key)

    def _leave(self):
        subscriptions.edit(self._engine, self._key, {"to": f"next.{self._address}"})
