"""Saving, editing, pausing, resuming and deleting subscriptions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from hourhand.calendar import Schedule
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.revise import Revised, existing, revise, revise_one
from hourhand.errors import ConflictError, HourhandError
from hourhand.model import Actor, Status, Subscription, SubscriptionKey, changed
from hourhand.records.hashed import subscription_text
from hourhand.records.notes import REMNANTS, Remnant
from hourhand.records.writes import pages
from hourhand.service.subscriptions.drafts import (
    KEY_FIELDS,
    Draft,
    check_last_sent,
    fields_of,
    parse_draft,
    too_far_ahead,
)
from hourhand.service.versions import check_revision

PAGE = 1000
RECIPIENT_FIELDS = ("zone", "at")
_FIRMNESS = {Status.ACTIVE: 0, Status.PAUSED: 1, Status.UNSUBSCRIBED: 2}


class Saved(NamedTuple):
    result: Literal["created", "updated", "unchanged"]
    subscription: Subscription
    kept: tuple[str, ...] = ()
    """Fields where the recipient's own choice was kept in place of the draft's value."""


def save(
    engine: Engine,
    drafts: Sequence[Draft],
    *,
    by: Actor = Actor.OPERATOR,
    dry_run: bool = False,
    overwrite: bool = False,
) -> list[Saved | HourhandError]:
    """Create or replace each, in order; one that is refused has its error in place of a result.

    A save never undoes a pause or an unsubscribe, nor, without `overwrite`, a recipient's choice.
    """
    if len({draft.key for draft in drafts}) < len(drafts):
        raise HourhandError(
            "Two subscriptions have the same account, report and label. Give one another `label`.",
            field="label",
        )
    erased = _erased(engine, drafts)
    edits = {each.key: partial(_saved, each, erased.get(each.key), overwrite) for each in drafts}
    results = revise(engine, edits, by=by, dry_run=dry_run)
    return [_outcome(draft, results[draft.key]) for draft in drafts]


def put(
    engine: Engine,
    draft: Draft,
    *,
    by: Actor = Actor.OPERATOR,
    revision: int | None = None,
    overwrite: bool = False,
) -> Saved:
    """Save one. With `revision`, only if that is still the stored one."""
    erased = _erased(engine, [draft]).get(draft.key)

    def edit(old: Subscription | None, now: datetime) -> Subscription:
        if revision is not None:
            check_revision(existing(draft.key, old), revision)
        return _saved(draft, erased, overwrite, old, now)

    return _result(draft, revise_one(engine, draft.key, edit, by=by))


def edit(
    engine: Engine,
    key: SubscriptionKey,
    changes: Mapping[str, object],
    *,
    revision: int | None = None,
    by: Actor = Actor.OPERATOR,
    dry_run: bool = False,
) -> Subscription:
    """Change these fields and leave the rest as they are at that moment. None clears one."""
    for name in changes:
        if name in (*KEY_FIELDS, "status") or (
            by is Actor.RECIPIENT and name not in RECIPIENT_FIELDS
        ):
            remedy = "Pause or resume it" if name == "status" else "Save a new subscription"
            raise HourhandError(f"`{name}` cannot be edited. {remedy} instead.", field=name)

    def apply(old: Subscription | None, now: datetime) -> Subscription:
        old = existing(key, old)
        check_revision(old, revision)
        before = Schedule.load(old.schedule).to_dict()
        draft = parse_draft({**fields_of(old), **before, **changes}, engine.reports)
        after = draft.schedule.to_dict()
        if by is Actor.RECIPIENT:
            if len(times_of(after)) != len(times_of(before)):
                raise HourhandError("A recipient can move times, not add or drop them.", field="at")
            chosen = {
                *old.chosen,
                *(name for name in changes if before.get(name) != after.get(name)),
            }
        else:
            chosen = {name for name in old.chosen if name not in changes}
        last_sent = draft.last_sent if "last_sent" in changes else old.last_sent
        check_last_sent(last_sent, old.last_sent, now)
        return _with(
            old,
            draft,
            draft.schedule,
            tenant=draft.tenant,
            chosen=tuple(sorted(chosen)),
            last_sent=last_sent,
        )

    return revise_one(engine, key, apply, by=by, dry_run=dry_run).new


def times_of(fields: Mapping[str, Any]) -> list[str]:
    """The times in `Schedule.to_dict()`. A cron schedule has none."""
    at = fields.get("at", [])
    return [at] if isinstance(at, str) else list(at)


def set_zone(
    engine: Engine, account: str, zone: object, *, by: Actor = Actor.OPERATOR
) -> list[Subscription]:
    """Move all of an account's subscriptions. Each is checked before any is changed."""
    keys = [each.key for each in listing(engine, account)]
    for key in keys:
        edit(engine, key, {"zone": zone}, dry_run=True)
    return [edit(engine, key, {"zone": zone}, by=by) for key in keys]


def pause(
    engine: Engine, key: SubscriptionKey, *, revision: int | None = None, by: Actor = Actor.OPERATOR
) -> Subscription:
    return revise_one(engine, key, partial(paused, key, revision=revision, by=by), by=by).new


def paused(
    key: SubscriptionKey,
    old: Subscription | None,
    now: datetime,
    *,
    revision: int | None = None,
    by: Actor = Actor.OPERATOR,
) -> Subscription:
    old = existing(key, old)
    check_revision(old, revision)
    status, by_team = (
        Status.PAUSED if old.active else old.status,
        old.paused_by_team or by is not Actor.RECIPIENT,
    )
    return (
        old
        if (status, by_team) == (old.status, old.paused_by_team)
        else changed(old, status=status, paused_by_team=by_team)
    )


def resume(
    engine: Engine,
    key: SubscriptionKey,
    *,
    resubscribe: bool = False,
    revision: int | None = None,
    by: Actor = Actor.OPERATOR,
) -> Subscription:
    """Go on from now. Only `resubscribe` undoes an unsubscribe."""

    def apply(old: Subscription | None, now: datetime) -> Subscription:
        old = existing(key, old)
        check_revision(old, revision)
        if by is Actor.RECIPIENT and old.paused_by_team:
            raise ConflictError(
                "The team paused this subscription, so only the team can resume it."
            )
        if old.status is Status.UNSUBSCRIBED and not resubscribe:
            raise ConflictError(
                f"Account {key.account!r} unsubscribed from {key.report!r}. If they have asked "
                "for it again, resume with `resubscribe`.",
                field="resubscribe",
            )
        return old if old.active else changed(old, status=Status.ACTIVE, paused_by_team=False)

    return revise_one(engine, key, apply, by=by).new


def delete(
    engine: Engine, key: SubscriptionKey, *, revision: int | None = None, by: Actor = Actor.OPERATOR
) -> None:
    """Remove the address and stop. An unsubscribe outlasts this; the ledger stays."""

    def apply(old: Subscription | None, now: datetime) -> Subscription:
        old = existing(key, old)
        check_revision(old, revision)
        opted_out = old.status is Status.UNSUBSCRIBED
        return changed(
            old,
            deleted=True,
            to="",
            name="",
            params={},
            chosen=(),
            paused_by_team=False,
            status=old.status if opted_out else Status.ACTIVE,
            expires_at=None if opted_out else now + engine.settings.retention,
        )

    revise_one(engine, key, apply, by=by)


def get(engine: Engine, key: SubscriptionKey) -> Subscription:
    return existing(key, engine.store.subscriptions.get([key]).get(key))


def listing(engine: Engine, account: str | None = None) -> Iterator[Subscription]:
    for page in pages(partial(engine.store.subscriptions.page, account, limit=PAGE)):
        yield from (each for each in page if not each.deleted)


def _erased(engine: Engine, drafts: Sequence[Draft]) -> dict[SubscriptionKey, Remnant]:
    if engine.store.notes.page(REMNANTS.name, None, 1) == ([], None):
        return {}
    texts = {subscription_text(draft.key): draft.key for draft in drafts}
    return {texts[text]: note for text, note in engine.hashed.find(REMNANTS, texts).items()}


def _saved(
    draft: Draft, erased: Remnant | None, overwrite: bool, old: Subscription | None, now: datetime
) -> Subscription:
    check_last_sent(draft.last_sent, old.last_sent if old else None, now)
    if old is None:
        return _created(draft, erased, now)
    chosen = () if overwrite else old.chosen
    schedule = draft.schedule
    if chosen:
        theirs = Schedule.load(old.schedule).to_dict()
        try:
            schedule = Schedule.parse(schedule.to_dict() | {name: theirs[name] for name in chosen})
        except HourhandError as error:
            raise ConflictError(
                f"The recipient chose their own {' and '.join(chosen)}, which does not fit this "
                f"schedule. Save with `overwrite` to replace their choice. {error}",
                field=error.field,
            ) from None
    return _with(
        old,
        draft,
        schedule,
        status=max(old.status, draft.status, key=_FIRMNESS.__getitem__),
        # A backend that mirrors the recipient's own pause does not take it over.
        paused_by_team=old.paused_by_team
        or (draft.status is Status.PAUSED and old.status is not Status.PAUSED),
        # Opt-outs and halts go by tenant, so a caller that knows nothing of it must not clear it.
        tenant=draft.tenant or ("" if old.deleted else old.tenant),
        last_sent=_last_sent(old.last_sent, draft.last_sent, now),
        chosen=chosen,
        deleted=False,
        expires_at=None,
    )


def _created(draft: Draft, erased: Remnant | None, now: datetime) -> Subscription:
    new = Subscription(
        key=draft.key,
        to=draft.to,
        name=draft.name,
        tenant=draft.tenant,
        locale=draft.locale,
        params=draft.params,
        schedule=draft.schedule.dump(),
        status=draft.status,
        paused_by_team=draft.status is Status.PAUSED,
        last_sent=draft.last_sent,
        changed_at=now,
        owes_since=now,
    )
    if erased is None:
        return new
    revision = erased.revision + 1
    return replace(
        new,
        revision=revision,
        active_from=revision,
        status=max(erased.status, draft.status, key=_FIRMNESS.__getitem__),
        paused_by_team=Status.PAUSED in (erased.status, draft.status),
        last_sent=_last_sent(erased.last_sent, draft.last_sent, now),
    )


def _with(old: Subscription, draft: Draft, schedule: Schedule, **fields: Any) -> Subscription:
    """`old` with the draft's values, or `old` itself if they change nothing."""
    text = schedule.dump()
    if text != old.schedule:
        with suppress(HourhandError):  # One that cannot be read has no slots to hand on.
            text = schedule.succeeding(Schedule.load(old.schedule)).dump()
    new = replace(
        old,
        to=draft.to,
        name=draft.name,
        locale=draft.locale,
        params=draft.params,
        schedule=text,
        **fields,
    )
    return old if new == old else changed(new)


def _last_sent(stored: date | None, given: date | None, now: datetime) -> date | None:
    """A save never lowers it, except to correct one that would now be refused."""
    if stored and given and not too_far_ahead(stored, now):
        return max(stored, given)
    return given or stored


def _outcome(draft: Draft, result: Revised | HourhandError) -> Saved | HourhandError:
    return result if isinstance(result, HourhandError) else _result(draft, result)


def _result(draft: Draft, revised: Revised) -> Saved:
    old, new = revised
    if old is None or old.deleted:
        return Saved("created", new)
    kept: tuple[str, ...] = ()
    if new.chosen:
        given, stored = draft.schedule.to_dict(), Schedule.load(new.schedule).to_dict()
        kept = tuple(name for name in new.chosen if given.get(name) != stored.get(name))
    return Saved("unchanged" if new is old else "updated", new, kept)
