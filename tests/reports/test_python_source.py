import sys
import threading
from datetime import date
from types import SimpleNamespace

import pytest

from hourhand.errors import ComposeError
from hourhand.reports import Attachment, sources
from tests.support.processes import wait_until
from tests.support.projects import composer_of, due, write_project

SHOW = {"subject.txt": "{{ data.value }}"}


def source(body):
    return f"from hourhand.reports import *\ndef fetch(request):\n    {body}\n"


def failure(composer, **fields):
    with pytest.raises(ComposeError) as caught:
        composer.compose(*due(**fields))
    return str(caught.value)


def test_a_source_gets_the_account_params_key_and_a_23_hour_period(tmp_path):
    value = "{request.account} {request.params['n']} {request.key} {p.end_at - p.start_at}"
    files = {**SHOW, "source.py": source(f'p = request.period; return {{"value": f"{value}"}}')}
    mail = composer_of(tmp_path, files).render(*due(params={"n": 5}))
    assert mail.subject == "007 5 007/weekly//2027-03-29/0 23:00:00"


def test_a_source_can_attach_files(tmp_path):
    files = {"source.py": source("return Content({}, [Attachment('a.pdf', b'%PDF\\xff')])")}
    mail = composer_of(tmp_path, files).render(*due())
    assert mail.attachments == (Attachment("a.pdf", b"%PDF\xff", "application/pdf"),)


def test_a_source_can_be_async(tmp_path):
    files = {**SHOW, "source.py": "async def fetch(request): return {'value': 'later'}"}
    assert composer_of(tmp_path, files).render(*due()).subject == "later"


def test_nothing_to_say_makes_no_message(tmp_path):
    composer = composer_of(tmp_path, {"source.py": source("return NOTHING_TO_SAY")})
    assert composer.compose(*due()) is None


def test_a_source_cannot_change_the_subscription(tmp_path):
    composer = composer_of(tmp_path, {"source.py": source("request.params['a'].pop(); return {}")})
    subscription, delivery = due(params={"a": [1]})
    composer.compose(subscription, delivery)
    assert subscription.params == {"a": [1]}


def test_two_reports_can_have_modules_of_one_name(tmp_path):
    code = "from . import db\ndef fetch(request): return {'value': db.NAME}"
    write_project(tmp_path, {**SHOW, "source.py": code, "db.py": "NAME = 'a'"}, report="a-1")
    composer = composer_of(tmp_path, {**SHOW, "source.py": code, "db.py": "NAME = 'b'"})
    assert [composer.render(*due(name)).subject for name in ("a-1", "weekly")] == ["a", "b"]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("pass", "`fetch` returned nothing"),
        ("return []", "`fetch` returned a list"),
        ("raise KeyError(request.account)", "reports/weekly/source.py, line 3: raised KeyError."),
        ("raise SystemExit(request.account)", "line 3: raised SystemExit."),
        ("raise TimeoutError(request.account)", "line 3: raised TimeoutError."),
        ("import not_installed", "reports/weekly/requirements.txt"),
        ("return {request.account: iter([])}", "not plain (list_iterator)"),
        ("d = {}; d['d'] = d; return d", "not plain (RecursionError)"),
        ("return Content([1])", "gave a list as data"),
        ("return Content({}, [Attachment('a', 'text')])", "Attachment(filename, bytes)"),
        ("return Content({}, [Attachment('a', b'')] * 101)", "the limit is 100"),
        ("return {'a': 'x' * 10_000_000}", "the limit is 10,000,000"),
        ("return Content({}, [Attachment('a', bytes(6_000_000))] * 2)", "the limit is 10,000,000"),
    ],
)
def test_a_failing_source_makes_no_mail_and_leaks_no_data(tmp_path, body, says):
    message = failure(composer_of(tmp_path, {"source.py": source(body)}), account="zoe@example.com")
    assert says in message
    assert "zoe" not in message


def test_a_webhook_does_not_drop_attachments_silently(tmp_path):
    code = source("return Content({}, [Attachment('a', b'')])")
    composer = composer_of(tmp_path, {"report.toml": 'channel = "webhook"', "source.py": code})
    assert "a webhook cannot carry" in failure(composer)


@pytest.fixture
def database(monkeypatch):
    """A module for a source to import, whose queries hang until it is `back`."""
    module = SimpleNamespace(back=threading.Event(), calls=[])
    monkeypatch.setitem(sys.modules, "database", module)
    yield module
    module.back.set()


@pytest.fixture
def hanging(tmp_path, database):
    """A composer whose source hangs for the accounts that begin with `stuck`."""
    code = source(
        "import database; database.calls.append(request.account); "
        "request.account.startswith('stuck') and database.back.wait(); return {}"
    )
    write_project(tmp_path, {"source.py": source("return {}")}, report="other")
    settings = 'timeout = "0.5s"\nconcurrency = 1'
    return composer_of(tmp_path, {"source.py": code, "report.toml": settings})


def answers(composer, *report, **fields):
    try:
        return composer.compose(*due(*report, **fields)) is not None
    except ComposeError:
        return False


def test_a_call_that_timed_out_gives_up_its_place_and_never_has_a_twin(hanging, database):
    assert "did not answer within 0.5s" in failure(hanging, account="stuck")
    assert "an earlier call for this delivery" in failure(hanging, account="stuck")
    assert answers(hanging, account="fine")
    assert database.calls == ["stuck", "fine"]
    database.back.set()
    wait_until(lambda: answers(hanging, account="stuck"))


def test_abandoned_calls_are_bounded_for_an_account_and_for_a_report(
    hanging, database, monkeypatch
):
    monkeypatch.setattr(sources, "MAX_ABANDONED_PER_ACCOUNT", 2)
    monkeypatch.setattr(sources, "MAX_ABANDONED", 3)
    said = [failure(hanging, account="stuck", on=date(2027, 3, day)) for day in (1, 2, 3)]
    assert "2 calls for this account that timed out" in said[2]
    assert answers(hanging, account="fine")

    assert "did not answer" in failure(hanging, account="stuck too")
    assert "3 calls that timed out" in failure(hanging, account="fine")
    assert database.calls == ["stuck", "stuck", "fine", "stuck too"]
    assert answers(hanging, "other")
    database.back.set()
    wait_until(lambda: answers(hanging, account="fine"))


def test_a_source_that_hangs_on_import_times_out_too(tmp_path, database):
    files = {"source.py": "import database; database.back.wait()", "report.toml": 'timeout="0.1s"'}
    assert "did not answer" in failure(composer_of(tmp_path, files))
