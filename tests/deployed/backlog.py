"""A backlog on the deployed stack. It takes ten minutes, so only `make backlog` runs it."""

import shutil
import time
from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime, timedelta

from hourhand.model import State
from hourhand.service import deliveries
from tests.support.deployed import deployed
from tests.support.subscribing import address, subscribe

REPORTS = ("first", "second", "third")
EACH = 160
ALLOWED = timedelta(minutes=10)


def three_paced_reports(project):
    reports = project / "reports"
    for name in REPORTS:
        shutil.copytree(reports / "reminder", reports / name)
    for name in ("reminder", "usage"):
        shutil.rmtree(reports / name)
    (project / "hourhand.toml").write_text('sender = "reports@example.com"\nsend_rate = 1\n')


def test_480_mails_of_three_reports_all_go_once_at_one_a_second_within_ten_minutes():
    with deployed(three_paced_reports) as site:
        engine = site.stack.engine
        due_at = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=45)
        accounts = {report: [f"{report}{n}" for n in range(EACH)] for report in REPORTS}
        for report, own in accounts.items():
            subscribe(engine, own, due_at, report=report)

        def rows():
            return list(deliveries.find(engine, deliveries.Selection()))

        while datetime.now(UTC) < due_at + ALLOWED and any(row.open for row in rows()):
            time.sleep(10)
            print(Counter(f"{row.key.report} {row.state}" for row in rows()), flush=True)

        assert Counter(row.state for row in rows()) == {State.SENT: EACH * len(REPORTS)}
        times = sorted(row.accepted_at for row in rows())
        busiest = max(
            bisect_left(times, at + timedelta(seconds=30)) - n for n, at in enumerate(times)
        )
        print(f"The last went {times[-1] - due_at} after they were due; at most {busiest} in 30 s.")
        assert due_at <= times[0] < times[-1] <= due_at + ALLOWED
        assert busiest <= 33
        for own in accounts.values():
            assert {len(site.mails(address(account))) for account in own} == {1}
