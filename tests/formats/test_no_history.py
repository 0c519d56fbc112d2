"""Release 0.1.0 kept no history, and none is made up for its subscriptions."""

from datetime import timedelta

from hourhand.clock import VirtualClock
from hourhand.local.wiring import Machine
from hourhand.project import load_project
from hourhand.service import subscriptions
from hourhand.service.deliveries.audit import audit
from hourhand.service.deliveries.explain import explain
from hourhand.service.deliveries.finding import Selection
from hourhand.service.subscriptions.log import log
from tests.support import format1


def test_what_came_before_is_not_recorded_and_the_first_change_begins_the_history(tmp_path):
    project = load_project(format1.sqlite_project(tmp_path))
    engine = Machine(project, VirtualClock(format1.now())).engine
    assert "hole" not in {f.kind for step in audit(engine, Selection()) for f in step.findings}

    paused = next(each for each in subscriptions.listing(engine) if each.status == "paused")
    account, report, _ = paused.key
    [only] = log(engine, account, report)
    assert (only.revision, only.by, only.action, only.before) == (paused.revision, None, None, None)
    [earlier] = explain(engine, account, paused.changed_at.date() - timedelta(days=2), report)
    assert "are not recorded" in " ".join([earlier.summary, *earlier.notes])

    subscriptions.resume(engine, paused.key)
    resumed = log(engine, account, report)[-1]
    assert (resumed.action, resumed.before, engine.store.format) == ("resumed", only.after, 1)
