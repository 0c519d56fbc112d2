import json
from datetime import datetime

import pytest

from hourhand.aws.ses_events import Feedback, read_feedback
from tests.contract.records import delivery
from tests.support.ses_events import HAPPENED_AT, SENT_AT, ses_event

KEY = delivery("zoë").key


def read(event_type, configuration_set="ours", **happening):
    event = ses_event(event_type, KEY, "zoe@example.com", configuration_set, **happening)
    return read_feedback(json.dumps(event), "ours")


@pytest.mark.parametrize(
    ("event_type", "happening", "kind", "at"),
    [
        ("Send", {}, "sent", SENT_AT),
        ("Reject", {"reason": "Bad content"}, "rejected", SENT_AT),
        ("Delivery", {}, "delivered", HAPPENED_AT),
        ("Bounce", {"bounceType": "Permanent"}, "bounced", HAPPENED_AT),
        ("Bounce", {"bounceType": "Transient"}, "maybe_bounced", HAPPENED_AT),
        ("Complaint", {"complaintFeedbackType": None}, "complained", HAPPENED_AT),
        ("Complaint", {"complaintFeedbackType": "abuse"}, "complained", HAPPENED_AT),
    ],
)
def test_each_event_has_its_kind_and_its_own_time(event_type, happening, kind, at):
    expected = Feedback(KEY, kind, datetime.fromisoformat(at), ["zoe@example.com"], "m-1")
    assert read(event_type, **happening) == expected


@pytest.mark.parametrize(
    ("bounce", "kind"),
    [
        ("Permanent/General", "bounced"),
        ("Permanent/NoEmail", "bounced"),
        ("Permanent/Suppressed", "bounced"),
        ("Permanent/NotInventedYet", "bounced"),
        ("Permanent/OnAccountSuppressionList", "withheld_for_bounces"),
        ("Permanent/OnTenantSuppressionList", "withheld_for_bounces"),
        ("Permanent/EmailValidationSuppressed", "withheld_for_bounces"),
        ("Permanent/UnsubscribedRecipient", "withheld_for_bounces"),
        ("Transient/General", "maybe_bounced"),
        ("Undetermined/Undetermined", "maybe_bounced"),
        ("Transient/MailboxFull", "soft_bounced"),
        ("Transient/MessageTooLarge", "soft_bounced"),
        ("Transient/ContentRejected", "soft_bounced"),
        ("Transient/AttachmentRejected", "soft_bounced"),
    ],
)
def test_a_bounce_is_read_by_its_subtype(bounce, kind):
    type, subtype = bounce.split("/")
    assert read("Bounce", bounceType=type, bounceSubType=subtype).kind == kind


def test_a_complaint_about_mail_that_ses_never_tried_is_not_a_new_one():
    withheld = read("Complaint", complaintSubType="OnAccountSuppressionList")
    assert withheld.kind == "withheld_for_complaints"
    assert read("Complaint", complaintSubType=None).kind == "complained"


def test_a_not_spam_report_an_open_and_another_stacks_event_are_no_news():
    assert read("Complaint", complaintFeedbackType="not-spam") is None
    assert read("Open") is None
    assert read("Bounce", "theirs", bounceType="Permanent") is None
