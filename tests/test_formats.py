"""Stored databases keep opening."""

import subprocess
from pathlib import Path

import pytest
from helpers import cover, open_store, run

from structrec_vdb import Database, migrate
from structrec_vdb.repository import state
from structrec_vdb.repository.records import key
from structrec_vdb.store.protocol import Point

ARCHIVES = sorted((Path(__file__).parent / "fixtures").glob("format-*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_database_of_every_format_opens_whole(archive):
    """Each holds three drawn pictures, and comes with photos of them. See `fixtures/make.py`."""
    subprocess.run(["tar", "-xf", archive], check=True)
    with Database("db") as database:
        assert [(p.id, p.label, p.metadata) for p in database.pictures()] == [
            ("front", "Amélie", {"year": 2001}),
            ("tilted", "Amélie", {}),
            ("other", "007", {"shop": "north"}),
        ]
        assert database.check().problems == []
        for method in ("parts", "histogram"):
            assert [database.query(name, method=method).label for name in ("0.jpg", "1.jpg")] == ["Amélie", "007"]
        database.add(cover(5), "new")
        database.remove("front")
        assert database.check().problems == []


def test_the_upgrade_from_format_1_restores_floats_and_parts_metadata_from_ids():
    subprocess.run(["tar", "-xf", ARCHIVES[0]], check=True)
    store, metadata = open_store("db", False, 1), {"ID": "front", "price": 97.45424510282939}
    (point,) = store.get("pictures-0", [3])
    keys = [key("=id", "front"), key("=price", "97.45424510282939"), *point.payload["keys"]]
    store.upsert("pictures-0", [Point(3, point.payload | {"metadata": metadata, "keys": keys})])
    file = {"place": "/far/away.jpg", "size": 1, "mtime_ns": 1}
    features = store.get("features-0", [1])[0].payload | {"digest": "d" * 64}
    deferred = {"row": None, "label": "late", "derived_label": None, "id": None, "metadata": {}, "file": file}
    store.upsert("inbox-0", [Point(1, deferred | {"digest": "d" * 64, "features": features})])
    store.close()
    with Database("db") as database:
        assert [picture.label for picture in database.pictures("front")] == ["Amélie"]
        assert database.query("1.jpg", where=metadata).matches[0].metadata == metadata
        assert (database.ingest().added, database.check().problems) == (1, [])


def test_a_newer_format_is_refused(db):
    state.write_state(db._connection._store, {"format": 99})
    db.close()
    for command in ("info", "migrate"):
        refused = run(command, "--db", db.location)
        assert (refused.status, "format 99" in refused.err) == (1, True)


def test_migrate_applies_each_missing_step_once(db, tmp_path, monkeypatch):
    db.add(cover(0), "c0")
    db.close()
    (step := tmp_path / "0003_next.py").write_text(
        "def upgrade(store, state, detector): return state | {'revision': 77}"
    )
    steps = [*state.step_files(), step]
    monkeypatch.setattr(state, "step_files", lambda: steps)
    assert (migrate(db.location), migrate(db.location)) == (["0003_next"], [])
    with Database(db.location) as database:
        assert (database._current().state.revision, database.query(cover(0)).label) == (77, "c0")
