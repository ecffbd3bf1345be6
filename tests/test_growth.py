"""What must not grow with the collection."""

import random
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import cover, open_store, snap
from hypothesis import given
from hypothesis import strategies as st

from structrec_vdb import Database, Item, Settings, StoreError
from structrec_vdb.indexes import members
from structrec_vdb.indexes.words import storage, training
from structrec_vdb.repository.records import Record
from structrec_vdb.store.folder import files, integrity, tiers
from structrec_vdb.store.protocol import BALLAST, Condition, Layout, Point, Schema

TINY = Settings(size=96, features=30)


def specks(seed):
    return np.kron(np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8), np.ones((4, 4), np.uint8))


def test_a_change_reads_little_of_a_large_label_and_forms_the_same_groups(monkeypatch):
    monkeypatch.setattr(members, "FEW", 0)
    chance = random.Random(0)
    with Database("db", create=True, settings=TINY.but(merge="off")) as database:
        list(database.add_many(Item(specks(n), "all", str(n)) for n in range(600)))
        with mock.patch.object(Record, "from_payload", wraps=Record.from_payload) as read:
            database.add(specks(600), "all")
        assert read.call_count < 200
        for step in range(4):
            list(database.add_many(Item(specks(1000 + 10 * step + n), "all") for n in range(7)))
            database.remove(str(chance.randrange(100) + 100 * step + 100))
        database.relabel_picture("550", "other")
        assert database.check().problems == []


def test_a_vocabulary_is_replaced_only_when_the_collection_has_outgrown_it(monkeypatch):
    def histograms():
        return database._current().state.collections["histograms"]

    def add(pictures):
        list(database.add_many(Item(each, f"{len(database.labels())} {n}") for n, each in enumerate(pictures)))

    monkeypatch.setattr(training, "SAMPLE_PICTURES", 100)
    monkeypatch.setattr("structrec_vdb.indexes.words.vocabulary.HALF_CENTRES", 16)
    with Database("db", create=True, settings=TINY.but(parts=False)) as database:
        add(specks(n) for n in range(100))
        first = histograms()
        add(specks(n) for n in range(100, 200))
        assert (histograms(), database._current().state.trained_on) == (first, 200)
        covers = [cover(n).reduce(4) for n in range(10)]
        add(each.rotate(turn) for each in covers for turn in range(25))
        assert histograms() != first


def test_the_words_of_a_large_collection_are_counted_in_a_sample(db, monkeypatch):
    monkeypatch.setattr(storage, "COUNTED", 8)
    list(db.add_many(Item(cover(n), f"c{n}") for n in range(12)))
    assert (storage.frequencies(db._current()).pictures < 12, db._current().state.counted_on) == (True, 12)
    assert db.query(snap(3), method="histogram", verify=False).matches[0].label == "c3"


@given(st.integers(1, 300), st.integers(1, 120))
def test_merges_stay_small_and_segments_few(megabytes, steps):
    sizes = []
    for _ in range(steps):
        sizes = sorted([*sizes, megabytes << 20])
        if merged := tiers.merged_bytes(sizes):
            assert merged <= max(tiers.LARGE_BYTES, sum(sizes) / tiers.SHARE)
            sizes = [merged, *sizes[len(sizes) + 2 - tiers.segments_wanted(sizes) :]]
    assert sum(sizes) == steps * megabytes << 20
    assert len(sizes) <= 3 * tiers.SHARE


def test_many_records_get_an_index_on_disk_and_can_still_be_salvaged():
    store, schema = open_store("db", True, 1), Schema("ballast", indexes={"keys": "keyword"})
    store.create("c", schema, Layout())
    store.load("c", [Point(n, {"keys": [str(n)]}, BALLAST) for n in range(2100)])
    store.upsert("c", [Point(7, {"keys": ["new"]}, BALLAST)])
    store.close()
    (indexed,) = filter(integrity.is_indexed, integrity.segments(Path("db/c")))
    shutil.rmtree(indexed / "payload_index")
    store = open_store("db", False, 1)
    store.salvage("c", schema, Layout())
    assert (store.count("c"), store.count("c", [Condition("keys", ["new", "7"])])) == (2100, 1)
    assert store.get("c", [7])[0].payload == {"keys": ["new"]}
    store.close()


def test_an_empty_database_looks_small(db):
    assert sum(file.stat().st_size for file in files.files_in(Path(db.location))) < 170e6


def test_a_disk_without_sparse_files_needs_room_for_the_empty_pages(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=100 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    files.need_room(tmp_path, 0)
    monkeypatch.setattr(files, "_used", lambda status: status.st_size)
    with pytest.raises(StoreError, match="is full"):
        files.need_room(tmp_path, 0)
