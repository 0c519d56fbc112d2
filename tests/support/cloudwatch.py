"""What real dispatch tells CloudWatch, and a MODEL of how CloudWatch would judge it.

No emulator evaluates alarms. The model follows the user guide: sliding windows, M of N, missing
data, warm-up, and the part of metric math that the alarms use. It has no ingestion delay, and does
not look further back for real data when a period is empty, as CloudWatch does.
"""

import io
import json
import math
import re
from collections import defaultdict
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import timedelta
from operator import ge, gt, lt

from hourhand.aws.metrics import CloudWatchObserver
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.tick import tick
from hourhand.dispatch.worker import Worker
from hourhand.service import subscriptions
from hourhand.service.subscriptions.drafts import parse_draft
from hourhand.simulator.loop import VirtualLoop
from hourhand.simulator.provider import Provider
from hourhand.simulator.simulation import BlankComposer, virtual_engine
from tests.support.world import at, fields

MINUTE = timedelta(minutes=1)
COMPARISONS = {
    "GreaterThanThreshold": gt,
    "GreaterThanOrEqualToThreshold": ge,
    "LessThanThreshold": lt,
}
STATISTICS = {
    "Sum": sum,
    "Maximum": max,
    "Minimum": min,
    "SampleCount": len,
    "p99": lambda values: sorted(values)[math.ceil(0.99 * len(values)) - 1],
}


def identity(namespace, name, dimensions, unit):
    """What CloudWatch looks a metric up by."""
    return namespace, name, frozenset(dimensions.items()), unit


def queries_of(alarm):
    """An alarm's expression, and by id the identity, statistic and period of what it reads."""
    plain = {"Metric": alarm, "Stat": alarm.get("Statistic") or alarm.get("ExtendedStatistic")}
    queries = alarm.get("Metrics") or [{"Id": "m", "MetricStat": alarm | plain}]
    reads = {}
    for query in queries:
        if stat := query.get("MetricStat"):
            metric = stat["Metric"]
            dimensions = {each["Name"]: str(each["Value"]) for each in metric["Dimensions"]}
            key = identity(metric["Namespace"], metric["MetricName"], dimensions, stat.get("Unit"))
            reads[query["Id"]] = key, stat["Stat"], timedelta(seconds=stat["Period"])
    [shown] = [query for query in queries if query.get("ReturnData", True)]
    return shown.get("Expression", shown["Id"]), reads


class Deployment:
    """Real dispatch and the real observer, minute by minute from the moment of a first deploy."""

    def __init__(self, name, policies, alarms, start="01-04 08:00"):
        self.observer = CloudWatchObserver(name)
        self.engine = replace(virtual_engine(at(start), policies), observer=self.observer)
        self.clock, self.provider = self.engine.clock, Provider(self.engine.clock)
        self.composer = BlankComposer()
        channels = {"email": self.provider, "webhook": self.provider}
        self.worker = Worker(self.engine, self.composer, channels)
        self.loop = VirtualLoop(self.clock)
        self.fired = set()
        self.values = defaultdict(list)
        self._alarms = {name: (alarm, queries_of(alarm)) for name, alarm in alarms.items()}
        self._created_at = at(start)

    def subscribe(self, report, count=1, **changes):
        """Daily at 09:00, unless told otherwise."""
        given = [fields(f"a{n}", report=report, **changes) for n in range(count)]
        drafts = [parse_draft(each, self.engine.reports) for each in given]
        return self.run(lambda: subscriptions.save(self.engine, drafts))

    def run(self, step):
        """Take in the embedded-metric records that a step prints."""
        with redirect_stdout(io.StringIO()) as output:
            result = step()
            self.observer.flush()
        for record in map(json.loads, output.getvalue().splitlines()):
            for directive in record["_aws"]["CloudWatchMetrics"]:
                for names in directive["Dimensions"]:
                    dimensions = {name: record[name] for name in names}
                    for metric in directive["Metrics"]:
                        name, unit = metric["Name"], metric["Unit"]
                        key = identity(directive["Namespace"], name, dimensions, unit)
                        self.values[key] += [(self.clock.now(), each) for each in record[name]]
        return result

    def until(self, text, *, down=()):
        """Run on, with some of "tick", "reconcile" and "workers" down. Gives what has fired."""
        while (now := self.clock.now()) < at(text):
            self.run(lambda: self._minute(down))
            self.fired |= self.firing
            self.clock.advance_to(now + MINUTE)
        return self.fired

    def _minute(self, down):
        now, queue = self.clock.now(), self.engine.queue
        if "tick" not in down:
            tick(self.engine, now + MINUTE)
        for report in () if "workers" in down else self.engine.reports:
            while packs := queue.take(report, now):
                keys = [key for pack in packs.values() for key in pack.keys]
                left = self.loop.run(self.worker.deliver(report, keys, now + MINUTE / 10))
                assert (left.failed, left.later) == (set(), set())
                queue.acknowledge(packs)
        if "reconcile" not in down and now.minute % 5 == 4:
            reconcile(self.engine, now + MINUTE)

    @property
    def firing(self):
        return {name for name, alarm in self._alarms.items() if self._breaches(*alarm)}

    def _breaches(self, alarm, queries):
        warm_up = alarm.get("WarmUpConfiguration", {}).get("WarmUpPeriodDurationInMinutes", 0)
        if self.clock.now() < self._created_at + warm_up * MINUTE:
            return False
        compare = COMPARISONS[alarm["ComparisonOperator"]]
        points = [self._point(*queries, back) for back in range(alarm["EvaluationPeriods"])]
        missing = {"breaching": True, "notBreaching": False}[alarm["TreatMissingData"]]
        bad = [missing if each is None else compare(each, alarm["Threshold"]) for each in points]
        return sum(bad) >= alarm["DatapointsToAlarm"]

    def _point(self, expression, reads, back):
        names = {}
        for id, (key, statistic, period) in reads.items():
            end = self.clock.now() - back * period
            values = [
                value for when, value in self.values.get(key, ()) if end - period < when <= end
            ]
            names[id] = STATISTICS[statistic](values) if values else None
        if expression in names:
            return names[expression]
        # A missing value counts as 0, which is also all that the alarms FILL with.
        python = re.sub(r"FILL\((\w+), 0\)", r"\1", expression).replace(" AND ", " and ")
        python = re.sub(r"^IF\((.+), (.+), (.+)\)$", r"(\2) if (\1) else (\3)", python)
        return eval(python, {}, {id: value or 0 for id, value in names.items()})
