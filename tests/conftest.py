import os
import uuid

import pytest
from helpers import COVERS, SMALL, covers_in, open_store
from hypothesis import HealthCheck, settings

from structrec_vdb import Database

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("STRUCTREC_DB", "STRUCTREC_TOKEN", "STRUCTREC_READ_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path / "test.db", create=True) as database:
        yield database


@pytest.fixture
def small():
    """An empty database that is quick to change, at the command's default place."""
    with Database("structrec.db", create=True, settings=SMALL) as database:
        yield database


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    """A database of the covers c0, c1, ... that tests only read."""
    folder = tmp_path_factory.mktemp("shelf")
    with Database(folder / "db", create=True) as database:
        database.ingest(covers_in(folder / "covers", range(COVERS)), metadata={"kind": "cover"})
        yield database


@pytest.fixture(params=["edge", "local", "server"])
def store(request, tmp_path):
    """Edge; the server adapter on the client's local mode; and that adapter on $STRUCTREC_TEST_URL."""
    if request.param == "edge":
        opened = open_store(tmp_path / "store", True, 1)
    elif request.param == "local":
        from mock_server import local_store

        opened = local_store()
    elif url := os.environ.get("STRUCTREC_TEST_URL"):
        base, mark, options = url.partition("?")
        opened = open_store(f"{base.rstrip('/')}/test-{uuid.uuid4().hex}{mark}{options}", True, 1)
    else:
        pytest.skip("STRUCTREC_TEST_URL names no server")
    yield opened
    for name in opened.names():
        opened.drop(name)
    opened.close()
