import pytest

from tests.support.projects import write_project
from tests.web.api.served import InProcess, serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = {"report.toml": 'keep_for = "1d"'}
    config = 'tick_endpoint = true\npublic_url = "https://reports.example.com"'
    folder = tmp_path_factory.mktemp("served")
    with serving(write_project(folder, files, config=config, report="reminder")) as served:
        yield served


@pytest.fixture
def api():
    return InProcess()
