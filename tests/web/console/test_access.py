import pytest

from hourhand.service.health import switch
from hourhand.web.console.access import Access
from hourhand.web.console.app import create_app
from hourhand.web.console.context import Subject
from tests.support.world import World

URL = "http://localhost"


@pytest.fixture
def console():
    engine, access = World().engine, Access()
    return engine, access, create_app(Subject(engine, "a test"), access)


def test_without_the_token_nothing_is_shown_not_even_the_cookies_path(console):
    _, access, app = console
    for path in ("/", "/?token=", "/?token=é", "/missing", f"{access.prefix}/", Access().link("")):
        response = app.test_client().get(path)
        assert response.status_code == 403
        assert access.prefix not in response.text + str(response.headers)


def test_the_link_is_exchanged_for_a_cookie_that_other_paths_never_get(console):
    _, access, app = console
    client = app.test_client()
    response = client.get(access.link(URL))
    assert response.location == f"{access.prefix}/"
    assert f"HttpOnly; Path={access.prefix}/; SameSite=Lax" in response.headers["Set-Cookie"]
    assert client.get(response.location).status_code == 200


def test_the_link_on_a_browsers_command_line_works_once(console):
    _, access, app = console
    link = access.single_use_link(URL)
    assert [app.test_client().get(link).status_code for _ in range(2)] == [303, 403]


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example", "localhost@other"])
def test_other_host_names_are_refused_even_with_the_token(console, host):
    _, access, app = console
    assert app.test_client().get(access.link(""), headers={"Host": host}).status_code == 403


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", f"{URL}:8080", URL])
def test_only_the_consoles_own_origin_may_post(console, origin):
    engine, access, app = console
    client = app.test_client()
    client.get(access.link(URL))
    response = client.post(f"{access.prefix}/halt", headers={"Origin": origin} if origin else {})
    assert response.status_code == (303 if origin == URL else 403)
    assert bool(switch.holds(engine)) == (origin == URL)
