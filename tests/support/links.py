"""Links as a mail would carry them, and a recipient who follows one."""

from hourhand.links import Links
from hourhand.records.people import Link
from hourhand.secrets import Secrets
from hourhand.service.subscriptions.people import person_at
from hourhand.web.recipient.page import respond

LINKS = Links(Secrets(seed="test"))
URLENCODED = "application/x-www-form-urlencoded"
ONE_CLICK = b"List-Unsubscribe=One-Click"


def link_to(engine, key):
    """That of a mail sent now."""
    return Link(key, person_at(engine.hashed, engine.store.subscriptions.get([key])[key]))


class Reader:
    """Someone who has kept a mail."""

    def __init__(self, engine, token, links=LINKS):
        self.engine, self.token, self.links = engine, token, links

    @classmethod
    def of(cls, engine, key):
        return cls(engine, LINKS.token(link_to(engine, key)))

    def ask(self, body=None):
        method = "GET" if body is None else "POST"
        return respond(self.engine, self.links, method, self.token, URLENCODED, body or b"")

    def do(self, action):
        return self.ask(f"do={action}".encode())

    def one_click(self):
        return self.ask(ONE_CLICK)
