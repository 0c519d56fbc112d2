import pytest
from werkzeug import Request, Response

from hourhand.links import Links
from hourhand.secrets import Secrets
from hourhand.service.views import subscription_view
from hourhand.web.recipient.page import respond
from tests.support.browser import chromium, fits, press, serving, tab, tab_to
from tests.support.links import link_to
from tests.support.world import KEY, World


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def site():
    world, links = World(), Links(Secrets(seed="test"))
    world.save(zone="Europe/Paris")

    @Request.application
    def app(request):
        token, kind = request.path.removeprefix(Links.PATH), request.content_type or ""
        reply = respond(world.engine, links, request.method, token, kind, request.get_data())
        return Response(reply.body, reply.status, reply.headers)

    with serving(app) as url:
        yield world, links.url(url, link_to(world.engine, KEY))


def test_a_recipient_takes_the_browsers_zone_by_keyboard(browser, site):
    world, url = site
    with tab(browser, timezone_id="America/New_York") as page:
        page.goto(url)
        tab_to(page, page.get_by_role("button", name="Use this device's zone: America/New York"))
        page.keyboard.press("Enter")
        press(page, page.get_by_role("button", name="Save"))
        assert "America/New York time" in page.inner_text("main")
        assert page.is_hidden("#own-zone")
    assert subscription_view(world.engine, world.subscription)["zone"] == "America/New_York"


def test_everything_works_on_a_phone_without_javascript(browser, site):
    world, url = site
    with tab(browser, java_script_enabled=False, viewport={"width": 320, "height": 640}) as page:
        page.goto(url)
        assert fits(page)
        page.get_by_label("Time zone").select_option("Asia/Tokyo")
        page.get_by_label("Time", exact=True).fill("18:30")
        statuses = []
        for name in ("Save", "Pause for now", "Resume", "Unsubscribe", "Subscribe again"):
            press(page, page.get_by_role("button", name=name, exact=True))
            statuses.append(world.subscription.status)
        assert statuses == ["active", "paused", "active", "unsubscribed", "active"]
        assert "Monday 4 January 2027 at\N{NO-BREAK SPACE}18:30" in page.inner_text("main")
