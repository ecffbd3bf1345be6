"""Stored databases keep opening."""

import subprocess
from pathlib import Path

import pytest
from helpers import cover, run

from structrec_vdb import Database, FormatError, migrate
from structrec_vdb.catalogue import state

ARCHIVES = sorted((Path(__file__).parent / "fixtures").glob("format-*.tar.xz"))


def test_the_current_format_has_a_fixture():
    assert ARCHIVES[-1].name == f"format-{state.current_format()}.tar.xz"


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_database_of_every_format_opens_whole(archive):
    """Each holds three drawn pictures, and comes with photos of them. See `fixtures/make.py`."""
    subprocess.run(["tar", "-xf", archive], check=True)
    migrate("db")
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


def test_a_newer_format_is_refused(db):
    catalogue = db.catalogue()
    state.write_state(catalogue.store, {"format": 99})
    db.close()
    for command in ("info", "migrate"):
        refused = run(command, "--db", db.location)
        assert (refused.status, "format 99" in refused.err) == (1, True)


def test_migrate_applies_each_missing_step_once(db, tmp_path, monkeypatch):
    db.add(cover(0), "c0")
    db.close()
    (step := tmp_path / "0002_next.py").write_text(
        "def upgrade(store, state, *detector): return state | {'revision': 77}"
    )
    steps = [*state.step_files(), step]
    monkeypatch.setattr(state, "step_files", lambda: steps)
    with pytest.raises(FormatError, match="structrec migrate"):
        Database(db.location)
    assert (migrate(db.location), migrate(db.location)) == (["0002_next"], [])
    with Database(db.location) as database:
        assert (database.catalogue().state.revision, database.query(cover(0)).label) == (77, "c0")
