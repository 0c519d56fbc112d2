"""Renders a report's subject and bodies."""

from typing import Any

import css_inline
from markupsafe import escape

from hourhand.calendar import Schedule
from hourhand.errors import ComposeError
from hourhand.model import Delivery, Subscription
from hourhand.project import Report
from hourhand.reports.content import DEFAULT_LOCALE, Content, period_of
from hourhand.reports.faults import template_fault
from hourhand.reports.formats import Reader, reader
from hourhand.reports.mime import MAX_NAME, MAX_SUBJECT, one_line
from hourhand.reports.rendered import Rendered
from hourhand.reports.sandbox import Sandbox

SUBJECT, HTML, TEXT = "subject.txt", "body.html", "body.txt"

_FOOT = (
    '<p style="margin: 16px; font: 13px/1.5 Arial, sans-serif; color: #5b6472; '
    'text-align: center;">{}</p>'
)


def variables(
    report: Report, subscription: Subscription, delivery: Delivery, link: str | None, data: object
) -> dict[str, Any]:
    """Everything that a template can see."""
    key, schedule = delivery.key, Schedule.load(subscription.schedule)
    locale = subscription.locale or DEFAULT_LOCALE
    return {
        "account": key.account,
        "report": key.report,
        "label": key.label,
        "tenant": subscription.tenant,
        "params": subscription.params,
        "name": one_line(subscription.name, MAX_NAME),
        "to": subscription.to,
        "locale": locale,
        "language": locale.partition("_")[0],
        "zone": schedule.zone,
        "local_date": key.local_date,
        "due_at": delivery.due_at.astimezone(schedule.tzinfo),
        "period": period_of(schedule, delivery),
        "schedule": schedule.describe(),
        "unsubscribe_url": link or "",
        "footer": report.footer,
        "data": data,
    }


class MailTemplates:
    def __init__(self, report: Report) -> None:
        self._report = report
        if SUBJECT not in report.templates or not report.templates.keys() & {HTML, TEXT}:
            raise ComposeError(
                f"reports/{report.name} needs {SUBJECT}, and {HTML} or {TEXT} or both."
            )
        try:
            self._templates = {
                name: Sandbox(report.templates, html=name == HTML).get_template(name)
                for name in (SUBJECT, HTML, TEXT)
                if name in report.templates
            }
        except Exception as error:
            raise template_fault(report, error) from error
        # To inline a <link> would read a file or fetch a URL.
        self._inliner = css_inline.CSSInliner(link_tags="keep", preallocate_node_capacity=128)

    def render(
        self, subscription: Subscription, delivery: Delivery, link: str | None, content: Content
    ) -> Rendered:
        names = variables(self._report, subscription, delivery, link, content.data)
        reader.set(Reader(names["locale"], names["due_at"].tzinfo))
        html, text = self._render(HTML, names), self._render(TEXT, names)
        return Rendered(
            subject=one_line(self._render(SUBJECT, names), MAX_SUBJECT),
            html=html and self._inline(_with_html_footer(html, link, self._report.footer)),
            text=text and _with_text_footer(text, link, self._report.footer),
            attachments=tuple(content.attachments),
        )

    def _render(self, name: str, names: dict[str, Any]) -> str:
        if name not in self._templates:
            return ""
        try:
            output = self._templates[name].render(names).strip()
        except Exception as error:
            raise template_fault(self._report, error) from error
        if not output:
            raise ComposeError(
                f"reports/{self._report.name}/{name} came out empty. To send nothing, have the "
                "source answer that it has nothing to say."
            )
        return output

    def _inline(self, html: str) -> str:
        try:
            return self._inliner.inline(html)
        except ValueError as error:
            raise ComposeError(
                f"reports/{self._report.name}/{HTML}: its CSS cannot be inlined."
            ) from error


def _with_html_footer(html: str, link: str | None, footer: str) -> str:
    """The inliner's parser moves whatever follows </html> into the body."""
    if link and escape(link) not in html:
        html += _FOOT.format(f'<a href="{escape(link)}" style="color: inherit;">Unsubscribe</a>')
    lines = [escape(line.strip()) for line in footer.splitlines()]
    if not all(line in html for line in lines):
        html += _FOOT.format("<br>".join(lines))
    return html


def _with_text_footer(text: str, link: str | None, footer: str) -> str:
    missing = []
    if link and link not in text:
        missing.append(f"Unsubscribe: {link}")
    if not all(line.strip() in text for line in footer.splitlines()):
        missing.append(footer)
    return "\n".join([text, "", "-- ", *missing, ""]) if missing else text + "\n"
