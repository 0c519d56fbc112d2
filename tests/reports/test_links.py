import base64

import pytest

from hourhand.errors import NotFoundError
from hourhand.links import Links
from hourhand.model import SubscriptionKey
from hourhand.records.people import Link, Person
from hourhand.secrets import Secrets

KEY = SubscriptionKey("zoë/1@example.com", "weekly", "north")
LINK = Link(KEY, Person("5e" * 16, "acme"))
LINKS = Links(Secrets(seed="one"))


def test_a_token_opens_to_its_subscription_and_does_not_show_it():
    token = LINKS.token(LINK)
    assert LINKS.open(token) == LINK
    assert b"example" not in base64.urlsafe_b64decode(token + "==")


def test_links_outlive_key_rotation():
    second = Links(Secrets(seed="one", link_keys=("b",)))
    third = Links(Secrets(seed="one", link_keys=("c", "b")))
    tokens = {links.token(LINK) for links in (LINKS, second, third)}
    assert [third.open(token) for token in tokens] == [LINK] * 3


def test_any_other_text_is_not_found():
    token = LINKS.token(LINK)
    altered = [token[:i] + "AB"[token[i] == "A"] + token[i + 1 :] for i in range(len(token))]
    foreign = Links(Secrets(seed="two")).token(LINK)
    for text in [*altered, foreign, "", "A", "é", token[:-1], token + "!", "A" * 22]:
        with pytest.raises(NotFoundError):
            LINKS.open(text)
