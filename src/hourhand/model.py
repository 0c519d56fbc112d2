"""The records that Hourhand stores and passes around.

Records are immutable. Each stored one carries a `stamp` that is new on every write, and a store
replaces a record only while it still has the stamp that the writer read.
"""

import hashlib
import random
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar
from urllib.parse import quote, unquote

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr, replace

from hourhand.calendar.periods import Bounds, PeriodKind
from hourhand.errors import HourhandError

FORMAT_VERSION = 2
"""Of a new store. Opening an older one leaves it as it is, until `Store.migrate` is called."""

Instant = Annotated[datetime, Meta(tz=True)]
"""A stored time with no offset makes its record unreadable: it could be compared with nothing."""

OUTBOX = "outbox"
"""The `via` of a mail that was written to a file, and so reached nobody."""
OUTBOX_ID_GLOB = "[0-9a-f]" * 21
"""The outbox's `provider_id`, which tells its rows from others where no `via` was recorded."""

TENANT_HALTED = "Its tenant is halted."
"""The `detail` of a row that waits for its tenant's halt."""

FURTHEST_CUT_OVER = timedelta(days=90)
"""How far ahead a `cutoff` or a `last_sent` can lie. Any further is taken for a mistyped year."""

# Private, so that a data source which seeds `random` cannot make two stamps alike.
_stamps = random.Random()


def new_stamp() -> int:
    return _stamps.getrandbits(62) + 1


class SubscriptionKey(NamedTuple):
    account: str
    report: str
    label: str = ""


class DeliveryKey(NamedTuple):
    """Holds no instant and no clock time, so no edit or zone update gives a date two rows."""

    account: str
    report: str
    label: str
    local_date: date
    slot: int
    request: str = ""
    """The caller's idempotency key on a send-now; empty on a scheduled delivery."""

    @property
    def subscription(self) -> SubscriptionKey:
        return SubscriptionKey(self.account, self.report, self.label)

    @property
    def text(self) -> str:
        """The key as one reversible string: `account/report/label/date/slot[/request]`."""
        parts = self if self.request else self[:5]
        return "/".join([quote(str(part), safe="@") for part in parts])

    @property
    def digest(self) -> str:
        """A short stable id that does not show the account: for logs, Message-ID and webhook-id."""
        return hashlib.sha256("\0".join(map(str, self)).encode()).hexdigest()[:32]

    @classmethod
    def parse(cls, text: str) -> "DeliveryKey":
        try:
            account, report, label, day, slot, *request = map(unquote, text.split("/", 5))
            return cls(account, report, label, date.fromisoformat(day), int(slot), *request)
        except ValueError:
            raise HourhandError(
                f"{text!r} is not a delivery key. Copy one from `hourhand history --json`.",
                field="key",
            ) from None


class Status(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    UNSUBSCRIBED = "unsubscribed"


FIRMNESS = {Status.ACTIVE: 0, Status.PAUSED: 1, Status.UNSUBSCRIBED: 2}


class Actor(StrEnum):
    """Who changed a subscription."""

    API = "api"
    IMPORT = "import"
    OPERATOR = "operator"
    """Through a command or the console."""
    RECIPIENT = "recipient"
    PROVIDER = "provider"
    """A webhook's receiver, which answered that it is gone."""


class State(StrEnum):
    PENDING = "pending"
    CLAIMED = "claimed"
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


OPEN_STATES = frozenset({State.PENDING, State.CLAIMED, State.SENDING})


class Reason(StrEnum):
    """Why a delivery is in its state."""

    # skipped
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    BEFORE_CUTOFF = "before_cutoff"
    NOTHING_TO_SAY = "nothing_to_say"
    SUPPRESSED = "suppressed"
    SHADOW = "shadow"
    NOT_ALLOWLISTED = "not_allowlisted"
    # cancelled
    PAUSED = "paused"
    UNSUBSCRIBED = "unsubscribed"
    DELETED = "deleted"
    RESCHEDULED = "rescheduled"
    SENT_ELSEWHERE = "sent_elsewhere"
    OPERATOR = "operator"
    # pending and waiting, or failed once the retries have run out
    PROVIDER_ERROR = "provider_error"
    REPORT_ERROR = "report_error"
    WORKER_LOST = "worker_lost"
    # pending and waiting, for as long as it takes
    THROTTLED = "throttled"
    HALTED = "halted"
    PROVIDER_DOWN = "provider_down"
    DAILY_CAP = "daily_cap"
    # failed
    REJECTED = "rejected"
    REPORT_REMOVED = "report_removed"
    # unknown
    NO_ANSWER = "no_answer"
    # sent, and then
    BOUNCED = "bounced"
    COMPLAINED = "complained"


class Origin(StrEnum):
    """Who asked for a delivery. All but `schedule` are exempt from the catch-up policy."""

    SCHEDULE = "schedule"
    BACKFILL = "backfill"
    RETRY = "retry"
    RESEND = "resend"
    SEND_NOW = "send_now"


class Lane(StrEnum):
    """The parts of the ledger's sparse index, each ordered by `wake_at`."""

    QUEUED = "queued"
    """Open, with a job in the queue or in a worker's hands."""
    WAITING = "waiting"
    """Pending with no job: the tick enqueues it at `next_attempt_at`."""
    ATTENTION = "attention"
    """Failed or unknown."""


class Cursor(NamedTuple):
    """An occurrence in local terms, which new zone or holiday data cannot move."""

    anchor: date
    local_time: time


class Identity(NamedTuple):
    """Which of a subscription's occurrences this is, on whatever date business days put it."""

    anchor: date
    counted: bool
    slot: int


class Carried(NamedTuple):
    """An occurrence that was already past when its schedule was edited, and that still counts."""

    due_at: datetime
    local_date: date
    slot: int
    moved: tuple[int, ...] = ()
    """The slots of that date that the edit moved into the past, if this is the latest of them."""


class Event(Struct, frozen=True):
    """News for the team's backend. It is published at least once, always under the same id."""

    id: str
    type: str
    occurred_at: datetime
    data: dict[str, Any]


class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields of a subscription that users set, and that its history keeps."""

    to: str = ""
    name: str = ""
    tenant: str = ""
    locale: str = ""
    params: dict[str, Any] = {}
    schedule: str
    status: Status = Status.ACTIVE
    paused_by_team: bool = False
    deleted: bool = False
    last_sent: date | None = None
    chosen: tuple[str, ...] = ()


class Revision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A subscription from one change to the next."""

    number: int
    terms: Terms
    by: Actor | None = None
    """Who made it. None if that was not recorded."""
    since: Instant
    until: Instant | None = None
    """None for the present one."""
    owes_since: Instant
    carried: tuple[Carried, ...] = ()
    address_digest: str = ""
    """A keyed hash of `terms.to`, if the next revision had another. It outlasts a delete."""


class Unfiled(Struct, frozen=True, omit_defaults=True):
    """What one change has yet to put among the notes."""

    ended: Revision
    event: Event | None = None
    deletes: bool = False
    """The address, name and params are to be taken out of all earlier history."""


class Subscription(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    key: SubscriptionKey
    to: str
    name: str = ""
    tenant: str = ""
    """The customer that the recipient belongs to."""
    locale: str = ""
    params: dict[str, Any] = {}
    schedule: str
    """`Schedule.dump()`. Kept as text, so that one that no longer loads cannot break a page."""
    status: Status = Status.ACTIVE
    paused_by_team: bool = False
    """The recipient cannot start it again, even by way of an unsubscribe."""
    has_paused: bool = False
    """The recipient has resumed from their own pause, and no save has said `active` since."""
    paused_for: str = ""
    """Once deleted in its recipient's own pause: the keyed hash of their address."""
    opt_out: str = ""
    """The name of the opt-out note that unsubscribed it. Empty if it has an opt-out of its own."""
    was_paused: bool = False
    """It was paused when `opt_out` came, and will be again if that is undone."""
    old_links: str = ""
    """Whose its format 1 links are: `Person.text`, `NOBODY`, or if empty the present address's."""
    deleted: bool = False
    """A deleted subscription stays, without its address, to keep its revision and any opt-out."""
    revision: int = 1
    """Rises with every change by a user, and never with the cursor."""
    first_revision: int = 1
    """The revision that it was created with, which is higher after an erase."""
    active_from: int = 1
    """The revision of the latest create or resume. Rows staged before it are void."""
    changed_at: Instant
    changed_by: Actor | None = None
    """None if it was last changed before this was recorded."""
    owes_since: Instant
    """The latest create, resume or change of schedule: today's calendar holds from here on."""
    cursor: Cursor | None = None
    """The next occurrence to stage."""
    owed: tuple[Cursor, ...] = ()
    """Occurrences that an edit moved into the past, to be staged at once."""
    carried: tuple[Carried, ...] = ()
    """Stands in for the calendar up to `owes_since`, which has times that were never owed."""
    next_due_at: Instant | None = None
    """The cursor's instant or, while set aside, when to look again."""
    last_sent: date | None = None
    """Dates up to this one were sent by another system."""
    chosen: tuple[str, ...] = ()
    """Schedule fields that the recipient set, which a plain save leaves alone."""
    period_end_at: Instant | None = None
    """The last end: of the latest period staged or, under `since_last_sent`, known to be sent."""
    period_floor_at: Instant | None = None
    """No period that is still to be sent starts before this."""
    periods_restart: bool = False
    """Nothing is staged since a create or a resume, so the next period has its usual length."""
    doubt_until: Instant | None = None
    """A period that starts by this instant is checked against the ledger before it is sent."""
    check_at: Instant | None = None
    """When the tick next reads its ledger, to bring the last end or `finished_at` up to date."""
    finished_at: Instant | None = None
    """When it was found to have no occurrence left and no open delivery."""
    unfiled: tuple[Unfiled, ...] = ()
    """History and events, written in the swap that made them so that a crash loses neither."""
    problem: str = ""
    """Why it is set aside."""
    problem_since: Instant | None = None
    expires_at: Instant | None = None
    stamp: int = field(default_factory=new_stamp)
    unknown: dict[str, Any] = {}
    """Fields that a later version wrote. They are stored again as they were."""

    @property
    def look_at(self) -> datetime | None:
        """When the tick must next look at it: the due index's key."""
        file_at = self.changed_at if self.unfiled else None
        return min(filter(None, (self.next_due_at, self.check_at, file_at)), default=None)

    @property
    def active(self) -> bool:
        return self.status is Status.ACTIVE and not self.deleted


class Delivery(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The ledger row of one occurrence. It holds no address and no content."""

    key: DeliveryKey
    state: State = State.PENDING
    reason: Reason | None = None
    detail: str = ""
    origin: Origin = Origin.SCHEDULE
    revision: int
    tenant: str = ""
    zone: str
    anchor: date | None = None
    """The date that the rule names, where business days moved it to another."""
    counted: bool = False
    """Its anchor stands for a month's n-th business day."""
    adjustment: Literal["gap", "fold"] | None = None
    due_at: Instant
    ready_at: Instant | None = None
    """Set where it could not have gone out at `due_at`: after an edit, or an operator's request."""
    period_kind: PeriodKind = "schedule"
    """The report's `period` when it was staged."""
    period_start_at: Instant | None = None
    """None in a digest that has not been claimed, and in a row from format 1."""
    period_end_at: Instant | None = None
    unanswered: bool = False
    """A try got no answer, so it may have arrived, whatever became of the row since."""
    wake_at: Instant
    """The sparse index's key. A claim leaves it alone, which saves two write units."""
    next_attempt_at: Instant | None = None
    attempts: int = 0
    failing_since: Instant | None = None
    refused_since: Instant | None = None
    """When the first try that the provider refused began. Such a row waits as `rejected`."""
    alone: bool = False
    """Its worker died while fetching its data, so it is next tried with nothing beside it."""
    token: int = 0
    """Names the latest claim."""
    lease_until: Instant | None = None
    started_at: Instant | None = None
    accepted_at: Instant | None = None
    delivered_at: Instant | None = None
    settled_at: Instant | None = None
    expires_at: Instant | None = None
    version: str = ""
    provider_id: str = ""
    via: str = ""
    """As in `Outcome`."""
    artifact: bool = False
    stamp: int = field(default_factory=new_stamp)
    unknown: dict[str, Any] = {}

    @property
    def open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def went_via(self) -> str:
        """`via`, or what can be told of it in a row from before it was recorded."""
        return self.via or (OUTBOX if fnmatchcase(self.provider_id, OUTBOX_ID_GLOB) else "")

    @property
    def period(self) -> Bounds | None:
        start_at, end_at = self.period_start_at, self.period_end_at
        return Bounds(start_at, end_at) if start_at and end_at else None

    @property
    def is_digest(self) -> bool:
        return self.period_kind == "since_last_sent"

    @property
    def nominal_date(self) -> date:
        return self.anchor or self.key.local_date

    @property
    def identity(self) -> Identity:
        return Identity(self.nominal_date, self.counted, self.key.slot)

    @property
    def held_for_tenant(self) -> bool:
        """Its `wake_at` then only keeps it out of the tick's way. It may go from `due_at` on."""
        return self.detail == TENANT_HALTED and self.lane is Lane.WAITING

    @property
    def next_try_at(self) -> datetime | None:
        """When a row that was put off goes on, whether or not the tick has given it a job yet."""
        if self.held_for_tenant:
            return None
        return self.wake_at if self.state is State.PENDING and self.reason else self.next_attempt_at

    @property
    def late_from(self) -> datetime:
        """The instant that lateness and expiry are measured from."""
        return self.ready_at or self.due_at

    @property
    def lane(self) -> Lane | None:
        if self.state in OPEN_STATES:
            return Lane.WAITING if self.next_attempt_at else Lane.QUEUED
        return Lane.ATTENTION if self.state in (State.FAILED, State.UNKNOWN) else None


class NoteKey(NamedTuple):
    kind: str
    name: str


class Note(Struct, frozen=True, kw_only=True):
    """A small shared fact, such as a halt or a suppression. `records.notes` has each kind."""

    key: NoteKey
    expires_at: Instant | None = None
    stamp: int = field(default_factory=new_stamp)
    unknown: dict[str, Any] = {}


Record = TypeVar("Record", bound=Subscription | Delivery | Note)


def changed(record: Record, **fields: Any) -> Record:
    """The record's next version: these fields replaced, under a new stamp."""
    return replace(record, stamp=new_stamp(), **fields)


class Stamped(Protocol):
    @property
    def stamp(self) -> int: ...


def stamp_text(record: Stamped) -> str:
    """As text, because JavaScript would round a number this large."""
    return f"{record.stamp:016x}"


class Pack(Struct, frozen=True, omit_defaults=True):
    """The jobs of one report and one instant, which travel as one queue message."""

    report: str
    version: str
    ready_at: datetime
    keys: tuple[DeliveryKey, ...]
    rank: int = 0
    """A batch takes first tries (0) before retries (1), and last those to be tried alone (2)."""


class Policy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What dispatch knows of a report."""

    name: str
    version: str = ""
    channel: Literal["email", "webhook"] = "email"
    catch_up: int = 3
    expires_after: timedelta | None = None
    concurrency: int = 10
    """Calls to the source at once, and mails in flight."""
    has_source: bool = False
    resend_unknown: bool = False
    transactional: bool = False
    """An unsubscribe covers one subscription, and not the address's others."""
    shadow: bool = False
    allowlist: tuple[str, ...] | None = None
    """Lower-case `fnmatch` patterns. With a list, no other address is sent to."""
    keep_for: timedelta | None = None
    lateness_target: timedelta = timedelta(minutes=5)
    period: PeriodKind = "schedule"

    def __post_init__(self) -> None:
        if self.period == "since_last_sent":  # The newest digest covers all that are overdue.
            force_setattr(self, "catch_up", 1)


class Settings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What dispatch knows of a project."""

    look_ahead: timedelta = timedelta(minutes=10)
    lease: timedelta = timedelta(minutes=2)
    retention: timedelta = timedelta(days=90)
    cutoff: datetime | None = None
    """Nothing due up to this instant is sent: for a ledger restored from a backup."""
    send_rate: float | None = None
    """Mails a second, over all workers. By default, a share of what the provider allows."""
    daily_cap: int | None = None
    publishes_events: bool = False


class Message(Struct, frozen=True, kw_only=True):
    """A delivery, rendered: a whole RFC 5322 mail, or a webhook's JSON."""

    key: DeliveryKey
    to: str
    """The envelope recipient in ASCII, or the webhook's URL."""
    sender: str = ""
    """The envelope sender in ASCII."""
    body: bytes


class Answer(StrEnum):
    """What a channel saw. Whose fault it was is for dispatch to judge."""

    ACCEPTED = "accepted"
    RETRYABLE = "retryable"
    """Certainly not taken, and worth another try."""
    THROTTLED = "throttled"
    """Not taken, because of a rate or a quota."""
    DOWN = "down"
    """Not taken, through trouble that precedes any recipient: no connection, a refused login."""
    REFUSED = "refused"
    """Refused outright, which may be the fault of the recipient or of the sender's set-up."""
    NO_MAILBOX = "no_mailbox"
    """Refused with the status code for a recipient who does not exist."""
    PERMANENT = "permanent"
    """This message can never be taken: it is malformed or too large, or its receiver is gone."""
    UNKNOWN = "unknown"
    """The provider may have taken it."""


class Outcome(Struct, frozen=True):
    answer: Answer
    detail: str = ""
    """For the ledger. Never holds an address."""
    provider_id: str = ""
    retry_after: timedelta | None = None
    gone: bool = False
    """The receiver asks for no more: the subscription ends."""
    timed_out: bool = False
    """A webhook's receiver kept the attempt waiting for all of its time."""
    via: str = ""
    """Where an accepted mail went: `ses`, `outbox`, or `smtp` and the server's name."""


class Quota(Struct, frozen=True):
    """What a provider allows the whole account. None is no limit."""

    per_second: float | None = None
    per_day: int | None = None
    used_today: int = 0
    """Mails that the account has sent in the last 24 hours, from any program."""
