import json
from datetime import UTC, date, datetime
from email import message_from_bytes, policy

import pytest

from hourhand.addresses import parse_address
from hourhand.clock import VirtualClock
from hourhand.errors import ComposeError
from hourhand.links import Links
from hourhand.project import load_project
from hourhand.reports import ReportComposer
from tests.support.projects import PUBLIC_URL, SECRETS, composer_of, due, write_project
from tests.support.servers import HttpServer

HTML = {"body.html": "<html><body><p>Hello</p></body></html>"}
FOOTER = 'footer = "A & B Ltd\\n1 High St"'


def headers(message):
    return message_from_bytes(message.body, policy=policy.default)


def test_a_mail_has_its_envelope_and_headers(tmp_path):
    project = load_project(write_project(tmp_path, config='reply_to = "Help <help@example.com>"'))
    clock = VirtualClock(datetime(2027, 3, 29, 6, 0, 5, tzinfo=UTC))
    subscription, delivery = due(to=parse_address("zoe@bücher.example"), name="Zoë")
    message = ReportComposer(project, SECRETS, None, clock=clock).compose(subscription, delivery)

    assert (message.sender, message.to) == ("reports@example.com", "zoe@xn--bcher-kva.example")
    mail = headers(message)
    assert mail["From"] == "Acme <reports@example.com>"
    assert mail["To"] == "Zoë <zoe@xn--bcher-kva.example>"
    assert mail["Reply-To"] == "Help <help@example.com>"
    assert mail["Date"] == "Mon, 29 Mar 2027 08:00:05 +0200"
    assert mail["Message-ID"] == f"<{delivery.key.digest}@example.com>"


def test_one_click_unsubscribe_leads_to_this_subscription(tmp_path):
    subscription, delivery = due(account="zoe@example.com")
    mail = headers(composer_of(tmp_path).compose(subscription, delivery))
    token = mail["List-Unsubscribe"].removeprefix(f"<{PUBLIC_URL}/r/").removesuffix(">")
    assert Links(SECRETS).open(token) == Links(SECRETS).link(subscription)
    assert mail["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"


@pytest.mark.parametrize(
    "files",
    [
        HTML,
        {
            "body.html": '<a href="{{ unsubscribe_url }}">Stop</a> {{ footer }}',
            "body.txt": "{{ unsubscribe_url }} {{ footer }}",
        },
    ],
    ids=["forgotten", "placed"],
)
def test_the_link_and_the_postal_footer_appear_exactly_once(tmp_path, files):
    mail = composer_of(tmp_path, files, config=FOOTER).render(*due())
    inside = mail.html.partition("</body>")[0]
    assert [inside.count(part) for part in (PUBLIC_URL, "A &amp; B Ltd", "1 High St")] == [1, 1, 1]
    assert [mail.text.count(part) for part in (PUBLIC_URL, "A & B Ltd", "1 High St")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "public_url"), [("transactional = true", PUBLIC_URL), ("", None)]
)
def test_a_transactional_mail_or_one_with_no_public_url_has_no_link(tmp_path, settings, public_url):
    files = {**HTML, "report.toml": settings}
    body = composer_of(tmp_path, files, config=FOOTER, public_url=public_url).compose(*due()).body
    assert b"nsubscribe" not in body
    assert b"1 High St" in body


def test_users_text_is_escaped_in_html_alone_even_through_an_include(tmp_path):
    files = {
        "subject.txt": "{{ name }}",
        "body.html": '<p>{% include "greeting.txt" %}</p>',
        "body.txt": '{% include "greeting.txt" %}',
        "greeting.txt": "{{ name }}",
    }
    mail = composer_of(tmp_path, files, public_url=None).render(*due(name="<b>{{ 7*7 }} & co"))
    assert "<p>&lt;b&gt;{{ 7*7 }} &amp; co</p>" in mail.html
    assert mail.subject == mail.text.strip() == "<b>{{ 7*7 }} & co"


def test_css_is_inlined_and_media_queries_stay(tmp_path):
    css = "p { color: red } @media (max-width: 400px) { p { color: blue } }"
    files = {"body.html": '<style>{% include "a.css" %}</style><p>Hello</p>', "a.css": css}
    html = composer_of(tmp_path, files).render(*due()).html
    assert '<p style="color: red;">Hello' in html
    assert "@media" in html


def test_inlining_reads_no_file_and_fetches_no_url(tmp_path):
    (tmp_path / "private.css").write_text("p { color: peru }")
    with HttpServer() as server:
        page = (
            f'<link rel="stylesheet" href="{server.url}/a.css">'
            f'<link rel="stylesheet" href="{tmp_path}/private.css">'
            f'<style>@import url("{server.url}/b.css");</style><p>Hello</p>'
        )
        assert "peru" not in composer_of(tmp_path, {"body.html": page}).render(*due()).html
        assert server.requests == []


@pytest.mark.parametrize(
    ("template", "locale", "expected"),
    [
        ('local_date | date("full")', "", "Monday, March 29, 2027"),
        ('local_date | date("full")', "de_DE", "Montag, 29. März 2027"),
        ('"2027-03-28T23:30:00Z" | date("short")', "en_GB", "29/03/2027"),
        ('"2027-03-28T23:30:00Z" | datetime("d MMM HH:mm")', "en_GB", "29 Mar 01:30"),
        ('"2027-10-31T00:30Z" | time("Z") ~ "2027-10-31T01:30Z" | time("Z")', "", "+0200+0100"),
        ('"2027-03-28T23:30:00" | time', "de_DE", "23:30"),
        ('"17:30" | time', "de_DE", "17:30"),
        ("due_at | time", "fr_FR", "08:00"),
        ("1234567.5 | number", "de_DE", "1.234.567,5"),
        ("1234567.5 | number(2)", "en_IN", "12,34,567.50"),
        ("1.2345 | number(2)", "en_US_POSIX", "1.23"),
        ("2.5 | number(0)", "", "3"),
        ("0.1234 | percent(1)", "", "12.3%"),
        ('"1234.125" | money("eur")', "de_DE", "1.234,13\xa0€"),
        ('1234 | money("JPY")', "en_US", "¥1,234"),
        ('local_date | date("yyyy-MM-dd")', "", "2027-03-29"),
        ("""due_at | datetime("d MMM 'at' HH:mm")""", "", "29 Mar at 08:00"),
        ("""local_date | date("YYYY-'W'ww")""", "de_DE", "2027-W13"),
        ('none | default(0, true) | money("EUR")', "", "€0.00"),
        ("params.items", "", "3"),
        ('"[" ~ language ~ "]"', "pt_BR", "[pt]"),
    ],
)
def test_values_are_written_for_the_recipient(tmp_path, template, locale, expected):
    composer = composer_of(tmp_path, {"body.txt": f"{{{{ {template} }}}}"}, public_url=None)
    composer.render(*due(locale="ja_JP", params={"items": 0}))  # Must leave nothing behind.
    assert composer.render(*due(locale=locale, params={"items": 3})).text == f"{expected}\n"


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ('local_date | date("yyyy-MM-DD")', "`D` is the day of the year"),
        ('local_date | date("d MMM YYYY")', "`Y` is the year of the week"),
        ('due_at | datetime("yyyy-mm-dd")', "`M` is the month"),
        ('due_at | time("HH:MM")', "`M` is the month"),
        ('due_at | time("h:mm A")', "`A` is not a field"),
        ('due_at | datetime("%d/%m/%Y")', "written for strftime"),
        ('local_date | date("Long")', "`g` is not a field"),
        ('5 | money("euro")', "'EURO' is not a currency"),
        ('none | money("EUR")', "None is not a number"),
    ],
)
def test_a_format_that_would_print_a_wrong_value_is_refused(tmp_path, expression, says):
    with pytest.raises(ComposeError) as raised:
        composer_of(tmp_path, {"body.txt": f"{{{{ {expression} }}}}"}).render(*due())
    assert says in str(raised.value.for_author())


def test_an_imported_macro_knows_the_locale_and_none_is_blank(tmp_path):
    files = {
        "../_shared/parts.txt": "{% macro n(x) %}{{ x | number }}{% endmacro %}",
        "subject.txt": '{% from "_shared/parts.txt" import n %}{{ n(1.5) }}[{{ none }}]',
    }
    assert composer_of(tmp_path, files).render(*due(locale="de_DE")).subject == "1,5[]"


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("params.plan", "`plan` is undefined"),
        ("params.plan | date", "`plan` is undefined"),
        ("params.plan | number", "`plan` is undefined"),
        ("params[params.secret]", "a value is undefined"),
        ("params.secret | date", "raised ValueError"),
        ('"NaN" | number', "raised ValueError"),
        ("params.keys", "raised TypeError"),
        ('params | map("upper")', "raised TypeError"),
        ("name.__class__.__mro__", "raised SecurityError"),
        ("params.clear()", "raised SecurityError"),
    ],
)
def test_a_failing_template_names_its_line_and_none_of_the_data(tmp_path, expression, says):
    composer = composer_of(tmp_path, {"body.txt": f"Hello\n{{{{ {expression} }}}}"})
    with pytest.raises(ComposeError) as caught:
        composer.compose(*due(params={"secret": "hunter2"}))
    assert str(caught.value) == f"reports/weekly/body.txt, line 2: {says}."


@pytest.mark.parametrize("template", ["subject.txt", "body.txt", "body.html"])
def test_an_empty_subject_or_body_is_never_sent(tmp_path, template):
    composer = composer_of(tmp_path, {template: " {{ name }}\n"}, config=FOOTER)
    with pytest.raises(ComposeError, match=f"{template} came out empty"):
        composer.compose(*due())


def test_an_edit_on_disk_does_not_change_the_running_version(tmp_path):
    composer = composer_of(tmp_path)
    write_project(tmp_path, {"subject.txt": "{{ half written"})
    assert composer.render(*due()).subject == "Subject"


def test_a_removed_report_is_a_compose_error(tmp_path):
    with pytest.raises(ComposeError, match="no report named 'gone'"):
        composer_of(tmp_path).compose(*due("gone"))


def test_a_webhook_carries_the_occurrence_and_the_data(tmp_path):
    source = "import decimal\ndef fetch(request): return {'total': decimal.Decimal('1.10')}"
    composer = composer_of(tmp_path, {"report.toml": 'channel = "webhook"', "source.py": source})
    job = due(to="https://example.com/hook", on=date(2027, 11, 1))
    message = composer.compose(*job)
    assert message.to == "https://example.com/hook"
    assert json.loads(message.body) == {
        "type": "report.due",
        "timestamp": "2027-11-01T07:00:00Z",
        "key": "007/weekly//2027-11-01/0",
        "account": "007",
        "report": "weekly",
        "label": "",
        "tenant": "",
        "params": {},
        "locale": "en_US",
        "zone": "Europe/Paris",
        "local_date": "2027-11-01",
        "slot": 0,
        "due_at": "2027-11-01T07:00:00Z",
        "period": {
            "first_date": "2027-10-31",
            "last_date": "2027-10-31",
            "start_at": "2027-10-30T22:00:00Z",
            "end_at": "2027-10-31T23:00:00Z",
        },
        "data": {"total": "1.10"},
    }
    assert composer.render(*job).payload == json.loads(message.body)
