from types import SimpleNamespace

import pytest
from aws_cdk import aws_lambda as lambda_


@pytest.fixture(scope="module")
def empty_bundle(tmp_path_factory):
    """Gives the same resources as the real one, without installing and compiling its contents."""
    folder = tmp_path_factory.mktemp("bundle")
    (folder / "empty.py").touch()

    def bundle(scope, id, *, runtime, architecture, **_):
        layer = lambda_.LayerVersion(scope, id, code=lambda_.Code.from_asset(str(folder)))
        code = lambda_.Code.from_asset(str(folder))
        return SimpleNamespace(code=code, layer=layer, runtime=runtime, architecture=architecture)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("infra.construct.Bundle", bundle)
        yield
