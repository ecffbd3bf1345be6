"""Damaged files are named, opening destroys nothing, and a backup is never made worse."""

import random
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from helpers import EXHAUSTIVE, SMALL, copied, run, tiny, written

from structrec_vdb import DamageError, Database, StoreError
from structrec_vdb.store.folder import files, store

PICTURES = [(f"p{n}", f"c{n}", {"shop": "north"}) for n in range(3)]


def zero(file):
    with file.open("r+b") as stream:
        stream.write(bytes(min(4096, file.stat().st_size)))


HARMS = {"lost": Path.unlink, "emptied": lambda file: file.write_bytes(b""), "zeroed": zero}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A database with indexed and unindexed segments and a deferred picture, and its backup."""
    folder = tmp_path_factory.mktemp("original")
    with Database(folder / "db", create=True, settings=SMALL.but(size=320, features=800)) as database:
        for seed, (id, label, metadata) in enumerate(PICTURES):
            database.add(written(folder / f"{seed}.jpg", seed), label, id=id, metadata=metadata)
        database.ingest(written(folder / "later.jpg", 7), defer=True)
        database.copy_to(folder / "backup")
    assert any((folder / "db").glob("parts-0/segments/*/vector_index"))
    return folder


def contents(location):
    with Database(location) as database:
        return [(p.id, p.label, p.metadata) for p in database.pictures()]


def names_damage(result):
    return result.status == 1 and "check --repair" in result.out + result.err


def harm_and_try(original, name, harm, killed, repair):
    for each in ("structrec.db", "backup"):
        shutil.rmtree(each, ignore_errors=True)
    db, backup = Path(copied(original / "db", "structrec.db")), copied(original / "backup", "backup")
    for checksums in db.glob("*/checksums.json") if killed else ():
        checksums.unlink()
    HARMS[harm](db / name)
    before = set(db.glob("*/segments/*"))
    queried = run("query", original / "1.jpg", "--method", "parts" if "parts" in name else "histogram", "--json")
    assert names_damage(queried) or queried.json["label"] == "c1"
    listed = run("list", "--json")
    assert names_damage(listed) or [(p["id"], p["label"], p["metadata"]) for p in listed.lines] == PICTURES
    result = run("copy", db, backup)
    assert names_damage(result) or result.status == 0
    assert contents(backup) == PICTURES
    assert before <= set(db.glob("*/segments/*"))
    if repair:
        assert run("check").status == result.status
        added = run("ingest", written("new.jpg", 5))
        assert names_damage(added) or added.status == 0
        assert (run("check", "--repair").status, run("check").status) == (0, 0)
        assert contents(db)[:3] == PICTURES
        assert run("query", original / "1.jpg", "--method", "parts", "--json").json["label"] == "c1"
        assert run("check", "--db", backup).status == 0


@pytest.mark.parametrize("killed", [False, True][: 1 + EXHAUSTIVE], ids=["closed", "killed"][: 1 + EXHAUSTIVE])
@pytest.mark.parametrize("harm", HARMS)
def test_each_kind_of_file_can_be_damaged(original, harm, killed):
    """One file of each kind gets one harm, and a few are repaired. `EXHAUSTIVE` tries and repairs them all."""
    kinds, chance, failures = defaultdict(list), random.Random(harm), []
    for file in files.files_in(original / "db"):
        name = file.relative_to(original / "db").as_posix()
        kinds[re.sub(r"\d+", "", file.name)].append(name)
    assert len(kinds) > 30
    for _, names in sorted(kinds.items())[slice(None) if EXHAUSTIVE else slice(list(HARMS).index(harm), None, 3)]:
        names.sort(key=lambda name: re.sub(r"[0-9a-f-]{36}", "", name))
        for name in names if EXHAUSTIVE else [chance.choice(names)]:
            try:
                harm_and_try(original, name, harm, killed, repair=EXHAUSTIVE or chance.random() < 0.1)
            except Exception as error:
                failures.append(f"{name}: {error!r}"[:400])
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("pictures-0/segments/*/payload_storage/tracker.dat", "zeroed"),
        ("features-0/segments/*/version.info", "lost"),
        ("state/segments/*/payload_storage/page_0.dat", "zeroed"),
    ],
)
def test_damage_to_the_truth_is_named_and_repaired(original, pattern, harm, killed):
    (file,) = (original / "db").glob(pattern)
    harm_and_try(original, str(file.relative_to(original / "db")), harm, killed, repair=True)


def test_repair_keeps_a_picture_that_has_no_file_and_the_damaged_files():
    with Database("db", create=True, settings=SMALL) as database:
        database.add(tiny(0), "upload")
    next(Path("db").glob("features-0/segments/*/version.info")).unlink()
    with Database("db") as database:
        with pytest.raises(DamageError, match=r"version\.info is missing"):
            database.query(tiny(0))
        assert "kept in" in database.check(repair=True).repaired[0]
        assert database.query(tiny(0)).label == "upload"
    assert len(list(Path("db").glob("features-0-*.damaged/segments/*"))) == 1


def test_a_segment_that_a_killed_optimizer_had_not_finished_is_no_damage(original):
    shard = Path(copied(original / "db", "structrec.db")) / "parts-0"
    assert not (shard / "temp_segments").exists()
    (shard / "checksums.json").unlink()
    indexed = next(shard.glob("segments/*/id_tracker.mappings")).parent
    files.copy_folder(indexed, half := shard / "segments/00000000-0000-4000-8000-000000000000")
    (half / "version.info").unlink()
    assert names_damage(run("query", original / "1.jpg", "--method", "parts"))
    (shard / "temp_segments").mkdir()
    assert run("query", original / "1.jpg", "--method", "parts", "--json").json["label"] == "c1"
    assert run("check").status == 0


def test_a_half_built_segment_is_no_damage(original):
    shard = Path(copied(original / "db", "structrec.db")) / "inbox-0"
    (shard / "checksums.json").unlink()
    (half := shard / "segments/00000000-0000-4000-8000-000000000000/payload_storage").mkdir(parents=True)
    (half / "config.json").touch()
    assert run("check").status == 0


@pytest.mark.parametrize("lost", ["state", "pictures-0", "features-0", "parts-0"])
def test_a_lost_collection_is_named_and_made_again(original, lost):
    shutil.rmtree(Path(copied(original / "db", "structrec.db")) / lost)
    assert names_damage(run("query", original / "1.jpg", "--method", "parts"))
    assert names_damage(run("ingest", written("new.jpg", 5)))
    assert (run("check", "--repair").status, contents("structrec.db")[:3]) == (0, PICTURES)


def test_a_source_whose_collections_disagree_leaves_the_backup_alone(small):
    small.add(tiny(0), "a")
    small.copy_to("backup")
    small._current().collection("pictures").delete([1])
    with pytest.raises(DamageError, match="without a record"):
        small.copy_to("backup")
    assert [label for _, label, _ in contents("backup")] == ["a"]


def test_a_copy_with_deferred_pictures_of_its_own_is_not_refreshed(small):
    small.ingest(written("theirs.jpg", 0), defer=True)
    small.copy_to("backup")
    assert small.copy_to("backup").pending == 1
    assert run("ingest", written("own.jpg", 1), "--defer", "--db", "backup").status == 0
    with pytest.raises(StoreError, match="pictures of its own"):
        small.copy_to("backup")
    assert run("consolidate", "--db", "backup", "--json").json["added"] == 2


def test_a_read_only_folder_is_read_and_copied_but_never_written(original, monkeypatch):
    db = Path(copied(original / "db", "db")).absolute()
    monkeypatch.setattr(store.os, "access", lambda path, mode: Path(path) != db)  # the superuser may write anywhere
    before = {file: file.stat().st_mtime_ns for file in files.files_in(db)}
    assert (run("copy", db, "backup").status, contents("backup")) == (0, PICTURES)
    assert run("query", original / "1.jpg", "--db", db, "--json").json["label"] == "c1"
    assert "read-only" in run("remove", "p0", "--yes", "--db", db).err
    assert {file: file.stat().st_mtime_ns for file in files.files_in(db)} == before
