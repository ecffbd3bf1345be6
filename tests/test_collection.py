"""A collection that changes."""

import os
import shutil
from pathlib import Path

import pytest
from helpers import cover, covers_in, encoded, listing, run, saved, snap

from structrec_vdb import Database, InputError, Item, NotFoundError, Settings, StoreError, UsageError
from structrec_vdb.features import packing
from structrec_vdb.indexes.parts import consolidation
from structrec_vdb.ingest import apply, prepare


@pytest.fixture
def photos(tmp_path, db):
    db.ingest(folder := covers_in(tmp_path / "photos", range(4)))
    return folder


@pytest.fixture
def no_decoding(monkeypatch, photos):
    monkeypatch.setattr(packing, "decode", lambda *arguments: pytest.fail("a known picture was decoded"))


def stored(database):
    """Each part's label, strength, vector and whether it is pruned."""
    repository = database._current()
    points = [(role, p) for role in ("parts", "pruned") for p in repository.collection(role).scan(vectors=True)]
    return sorted((role, p.payload["label"], p.payload["strength"], p.vector.tobytes()) for role, p in points)


def test_labels_come_from_subfolders_and_the_rule_is_remembered(db, tmp_path):
    for seed, name in enumerate(["top.jpg", "dvd/a/1.jpg", "dvd/a/2.jpg"]):
        saved(cover(seed), tmp_path / "in" / name)
    summary = db.ingest(tmp_path / "in")
    assert (summary.new_labels, summary.examples) == (2, ["dvd/a", "top"])
    db.ingest(saved(cover(3), tmp_path / "in/dvd/b/1.jpg").parent)
    db.ingest(saved(cover(4), tmp_path / "in/dvd/b/2.jpg"))
    assert db.labels() == {"dvd/a": 2, "dvd/b": 2, "top": 1}
    db.relabel("top", "mine")
    db.ingest(tmp_path / "in", label_from="path")
    db.ingest(saved(cover(5), tmp_path / "in/dvd/c.jpg").parent)
    assert list(db.labels()) == ["dvd/a/1.jpg", "dvd/a/2.jpg", "dvd/b/1.jpg", "dvd/b/2.jpg", "dvd/c.jpg", "mine"]


def test_the_same_folder_again_changes_nothing(db, photos, no_decoding, monkeypatch):
    monkeypatch.setattr(prepare, "digest", lambda source: pytest.fail("an unchanged file was read"))
    before = db._current().state
    assert (db.ingest(photos).unchanged, db._current().state) == (4, before)


def test_moved_and_copied_files_are_known_by_content(db, photos, no_decoding):
    parts = db.info().parts + db.info().pruned
    (photos / "c0.jpg").rename(photos / "moved.jpg")
    shutil.copy(photos / "c1.jpg", photos / "copy.jpg")
    summary = db.ingest(photos, sync=True)
    assert (summary.added, summary.updated, summary.removed) == (0, 2, 0)
    assert listing(db) == [("c1", "c1.jpg", "copy.jpg"), ("c2", "c2.jpg"), ("c3", "c3.jpg"), ("moved", "moved.jpg")]
    assert (db.info().parts + db.info().pruned, db.ingest(photos).unchanged) == (parts, 5)
    assert [picture.label for group in db.duplicates() for picture in group.pictures] == ["c1"]


def test_labels_are_counted_across_the_points_of_their_index(small, monkeypatch):
    monkeypatch.setattr("structrec_vdb.indexes.labels.index.SPAN", 2)
    list(small.add_many(Item(cover(seed).reduce(3), label) for seed, label in enumerate("abBac")))
    small.remove(label="c")
    small.relabel("b", "a")
    assert (small.labels(), small.labels("b"), small.info().images) == ({"B": 1, "a": 3}, {"B": 1}, 4)
    small._current().collection("labels").delete([1])
    assert small.check().problems == ["2 pictures listed under a wrong label or none"]
    assert (small.check(repair=True).ok, small.labels()) == (True, {"B": 1, "a": 3})


def test_an_edited_file_replaces_its_old_version_and_keeps_what_was_said_of_it(db, photos):
    db.ingest(photos / "c0.jpg", label="mine", metadata={"shop": "north"})
    saved(cover(9), photos / "c0.jpg")
    assert db.ingest(photos).replaced == 1
    match = db.query(snap(9)).matches[0]
    assert (match.label, match.metadata, db.query(snap(0)).label, db.info().images) == (
        "mine",
        {"shop": "north"},
        None,
        4,
    )


def test_a_file_that_breaks_keeps_its_old_version(db, photos):
    (photos / "c0.jpg").write_bytes(b"broken")
    assert (db.ingest(photos, sync=True).failed, db.query(snap(0)).label) == (1, "c0")


def test_two_files_that_swap_names_both_stay(db, photos):
    for old, new in (("c0", "swap"), ("c1", "c0"), ("swap", "c1")):
        (photos / f"{old}.jpg").rename(photos / f"{new}.jpg")
    db.ingest(photos, sync=True)
    assert (db.query(snap(0)).label, db.query(snap(1)).label, db.info().images) == ("c1", "c0", 4)


def test_renumbered_files_keep_their_explicit_labels(db, photos):
    db.relabel("c0", "mine")
    for number in (3, 2, 1, 0):
        (photos / f"c{number}.jpg").rename(photos / f"c{number + 1}.jpg")
    saved(cover(9), photos / "c0.jpg")
    summary = db.ingest(photos)
    assert (summary.added, summary.replaced, db.query(snap(0)).label) == (1, 0, "mine")
    assert listing(db) == [("c0", "c0.jpg"), ("c2", "c2.jpg"), ("c3", "c3.jpg"), ("c4", "c4.jpg"), ("mine", "c1.jpg")]


def test_a_second_explicit_label_keeps_both(db, tmp_path):
    path = saved(cover(0), tmp_path / "a.jpg")
    db.ingest(path, label="hardback")
    assert "both are kept" in db.ingest(path, label="paperback").problems[0].note
    assert (db.ingest(path).unchanged, db.query(snap(0)).status) == (1, "ambiguous")
    assert len({picture.id for picture in db.pictures()}) == 2


def test_add_replaces_by_id(db):
    db.add(cover(0), "a", id="front", metadata={"year": 1999, "old": True})
    assert db.add(cover(1), "b", id="front", metadata={"year": 2001}).status == "replaced"
    assert db.add(cover(1), "c", id="front", metadata={"new": 0.5}).status == "updated"
    assert [(p.id, p.label, p.metadata) for p in db.pictures()] == [("front", "c", {"new": 0.5})]
    assert (db.query(snap(0)).label, db.query(snap(1)).label) == (None, "c")


def test_add_many_gives_each_item_its_outcome(db):
    items = [Item(cover(0), "a", "x"), Item(b"junk", "b"), Item(cover(1), " "), Item(cover(2), "c", "x"), cover(3)]
    assert [outcome.status for outcome in db.add_many(items)] == ["added", "failed", "failed", "replaced", "added"]
    assert (db.info().images, db.check().ok) == (2, True)


@pytest.mark.parametrize(
    "bad", [{"label": "x" * 1001}, {"id": 7}, {"metadata": {"a": "x" * 70_000}}, {"metadata": {"a": [1]}}]
)
def test_text_past_its_limit_is_refused(db, bad):
    with pytest.raises(InputError, match=r"limit|must be"):
        db.add(cover(0), **bad)


def test_a_removal_leaves_parts_as_if_the_picture_had_never_been_there(db):
    list(db.add_many([Item(cover(0), "a"), Item(cover(1), "b")]))
    before = stored(db)
    list(db.add_many([Item(cover(0).rotate(3), "a", "view"), Item(encoded(cover(1), quality=95), "rival")]))
    during = stored(db)
    assert sum(strength == 2 for _, _, strength, _ in during) > 100
    assert sum((role, label) == ("pruned", "b") for role, label, *_ in during) > 100
    db.remove("view")
    db.remove(label="rival")
    assert stored(db) == before


def test_a_part_stays_pruned_while_any_rival_remains(db):
    for label in "abc":
        db.add(cover(0), label)
    assert db.info().pruned == 3 * 300
    db.remove(label="a")
    assert db.info().pruned == 2 * 300
    db.relabel("b", "c")
    assert (db.info().pruned, db.info().parts) == (0, 400)


def test_a_large_batch_still_prunes_a_copy_of_a_stored_picture(db, monkeypatch):
    monkeypatch.setattr(consolidation, "LARGE_BATCH", 0)
    for label in "ab":
        db.add(cover(0), label)
    assert db.info().pruned == 2 * 300


def test_removing_needs_a_choice_that_exists(db, photos):
    with pytest.raises(UsageError):
        db.remove()
    with pytest.raises(NotFoundError):
        db.remove([photos / "c0.jpg", "nothing"])
    with pytest.raises(NotFoundError):
        db.remove("")
    assert [picture.label for picture in db.remove(photos, label="c2")] == ["c2"]
    assert len(db.remove(photos)) == 3
    assert (db.info().parts, db.query(snap(0)).matches, db.check().ok) == (0, [], True)


def test_sync_removes_only_what_left_its_folder(db, photos, tmp_path):
    db.ingest(other := covers_in(tmp_path / "photos2", [5]))
    shutil.rmtree(other)
    (photos / "c0.jpg").unlink()
    (photos / "c1.jpg").rename(photos / "new.jpg")
    assert [picture.label for picture in db.ingest(photos, sync=True, dry_run=True).missing] == ["c0"]
    assert db.info().images == 5
    assert (db.ingest(photos, sync=True).removed, list(db.labels())) == (1, ["c2", "c3", "c5", "new"])


def test_sync_deletes_nothing_on_an_unmounted_or_unreadable_disk(db, tmp_path, monkeypatch):
    root = covers_in(tmp_path / "in", [0])
    covers_in(root / "closed", [1])
    (root / "linked").symlink_to(covers_in(tmp_path / "disk", [2]))
    db.ingest(root)
    shutil.rmtree(tmp_path / "disk")
    (root / "closed/c1.jpg").unlink()
    scandir = os.scandir

    def refusing(path):
        if isinstance(path, Path) and path.name == "closed":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert "cannot be read" in db.ingest(root, sync=True, confirm=True).problems[0].error
    monkeypatch.undo()
    shutil.rmtree(root)
    with pytest.raises(InputError):
        db.ingest(root, sync=True, confirm=True)
    root.mkdir()
    db.ingest(root, sync=True, confirm=True)
    assert db.info().images == 3


def test_sync_needs_yes_for_a_large_share(tmp_path):
    run("ingest", folder := covers_in(tmp_path / "in", range(3)))
    for name in ("c0.jpg", "c1.jpg"):
        (folder / name).unlink()
    refused = run("ingest", folder, "--sync")
    assert (refused.status, "--yes" in refused.err, run("info", "--json").json["images"]) == (1, True, 3)
    assert run("ingest", folder, "--sync", "--yes", "--json").json["removed"] == 2


def test_the_vocabulary_keeps_up_by_itself_unless_the_user_trained_it(db):
    db.add(cover(0), "c0")
    first = db.info().words
    list(db.add_many(Item(cover(n), f"c{n}") for n in range(1, 4)))
    assert first < db.info().words == 2 * 512**2
    db.train_vocabulary(words=100)
    db.add(cover(4), "c4")
    assert (db.info().words, db.query(snap(4), method="histogram").label) == (100, "c4")


def test_rebuild_needs_no_files(db, photos):
    db.rebuild(extract=True, size=200, detector="orb")
    assert (db.settings.size, db.query(cover(1).rotate(15)).label) == (200, "c1")
    shutil.rmtree(photos)
    db.rebuild(prune=False, merge="off")
    with pytest.raises(UsageError, match="--extract"):
        db.rebuild(size=320)
    assert (db.info().pruned, db.settings.size, db.query(cover(1)).label, db.check().ok) == (0, 200, "c1", True)


def test_a_copy_can_be_refreshed_but_never_overwrites_other_work(db, photos, tmp_path):
    db.copy_to(tmp_path / "backup")
    db.remove(label="c0")
    assert db.copy_to(tmp_path / "backup").images == 3
    with Database(tmp_path / "backup") as backup:
        assert (stored(backup), backup.ingest(photos).unchanged) == (stored(db), 3)
    for target in (tmp_path / "backup", db.location):
        with pytest.raises((StoreError, UsageError), match=r"overwrite|onto itself"):
            db.copy_to(target)


def test_a_wrong_database_is_refused_and_nothing_changes(tmp_path):
    foreign = covers_in(tmp_path / "photos", [0])
    assert "no database" in run("query", foreign, "--db", "typo").err
    assert "not a structrec database" in run("ingest", foreign, "--db", foreign).err
    assert "patented" in run("ingest", foreign, "--detector", "surf").err
    assert (os.listdir(tmp_path), os.listdir(foreign)) == (["photos"], ["c0.jpg"])  # noqa: PTH208
    Database("db", create=True, settings=Settings(detector="orb")).close()
    refused = run("ingest", foreign, "--db", "db", "--detector", "sift")
    assert (refused.status, "detector=orb" in refused.err, run("info", "--db", "db", "--json").json["images"]) == (
        2,
        True,
        0,
    )


def test_a_picture_past_the_last_serial_is_refused(db, monkeypatch):
    monkeypatch.setattr(apply, "MAX_SERIAL", 1)
    outcomes = list(db.add_many([Item(cover(0), "c0"), Item(cover(1), "c1")]))
    assert [outcome.status for outcome in outcomes] == ["added", "failed"]
    assert "limit of 1 pictures" in outcomes[1].error
    assert (db.labels(), db.check().ok) == ({"c0": 1}, True)
