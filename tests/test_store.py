"""The contract of the store protocol, on every adapter."""

import numpy as np
import pytest
from helpers import cover, open_store, snap

from structrec_vdb import Database, Item, Settings
from structrec_vdb.arrays import Sparse
from structrec_vdb.store.folder import tiers
from structrec_vdb.store.protocol import Condition, Layout, Point, Schema

KEYED = Schema(indexes={"keys": "keyword", "n": "integer"})


def filled(store, schema, points):
    store.create("c", schema, Layout())
    store.upsert("c", points)
    store.commit()
    store.optimize("c")


def dense(*rows):
    return [Point(number, {"picture": number % 2}, np.array(row, np.uint8)) for number, row in enumerate(rows, 1)]


def test_creating_and_dropping_can_be_repeated(store):
    filled(store, KEYED, [Point(1, {})])
    store.create("c", KEYED, Layout())
    assert (store.names(), store.count("c")) == ({"c"}, 1)
    store.drop("c")
    store.drop("c")
    assert store.names() == set()


def test_payloads_and_the_largest_id_come_back_as_they_were(store):
    payload = {"text": "007 é 猫 🙂\n", "n": 2**62 + 1, "f": 0.1, "none": None, "deep": {"list": [1, True]}}
    filled(store, KEYED, [Point(2**63 - 1, payload)])
    assert store.get("c", [5, 2**63 - 1]) == [Point(2**63 - 1, payload)]


def test_upsert_replaces_and_delete_ignores_strangers(store):
    filled(store, KEYED, [Point(1, {"a": 1}), Point(2, {})])
    store.upsert("c", [Point(1, {"b": 2})])
    store.delete("c", [2, 99])
    assert list(store.scan("c")) == [Point(1, {"b": 2})]


def test_scan_pages_in_order_and_conditions_all_hold(store):
    filled(store, KEYED, [Point(n, {"keys": [f"m{n % 3}", "all"], "n": n % 2}) for n in range(30, 0, -1)])
    where = [Condition("keys", ["m0", "m1"]), Condition("n", [0])]
    assert [point.id for point in store.scan("c", where, page=3)] == [4, 6, 10, 12, 16, 18, 22, 24, 28, 30]
    assert (store.count("c", where), store.count("c", [Condition("keys", [])])) == (10, 0)
    assert [point.id for point in store.scan("c", [Condition("keys", ["m0", "m1"], True)], start=21)] == [23, 26, 29]


@pytest.mark.parametrize(("metric", "distances"), [("euclid", [0, 5, 10]), ("manhattan", [0, 7, 14])])
def test_nearest_gives_plain_distances_padded(store, metric, distances):
    filled(store, Schema("dense", 2, metric, {"picture": "integer"}), dense([0, 0], [3, 4], [6, 8]))
    origin = np.zeros((1, 2), np.uint8)
    ids, found = store.nearest("c", origin, 4)
    assert ids.tolist() == [[1, 2, 3, -1]]
    assert found[0, :3] == pytest.approx(distances)
    assert store.nearest("c", origin, 3, within=8)[0].tolist() == [[1, 2, -1]]
    assert store.nearest("c", origin, 1, [Condition("picture", [0])])[0].tolist() == [[2]]
    assert store.nearest("c", origin[:0], 2)[0].shape == (0, 2)
    assert store.get("c", [3], vectors=True)[0].vector.tolist() == [6, 8]


def test_best_ranks_by_dot_product_and_filters_before_the_cut(store):
    vectors = {1: Sparse(np.array([0, 7]), np.array([1.0, 2.0])), 2: Sparse(np.array([7]), np.array([0.5]))}
    filled(
        store,
        Schema("sparse", indexes={"keys": "keyword"}),
        [Point(n, {"keys": [str(n)]}, v) for n, v in vectors.items()],
    )
    query = Sparse(np.array([0, 7]), np.array([1.0, 4.0]))
    assert list(store.best("c", query, 5).items()) == [(1, 9), (2, 2)]
    assert store.best("c", query, 1, [Condition("keys", ["2"])]) == {2: 2}


def test_edge_merges_small_segments_and_leaves_a_large_one_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(tiers, "SMALL_BYTES", 1 << 20)
    store, random = open_store(tmp_path / "store", True, 1), np.random.default_rng(0)
    store.create("c", Schema("dense", 128), Layout())

    def add(count):
        first = store.count("c")
        store.load(
            "c", (Point(first + n, {}, row) for n, row in enumerate(random.integers(0, 255, (count, 128), np.uint8)))
        )
        return {path.name for path in (tmp_path / "store/c/segments").iterdir() if (path / "vector_index").exists()}

    large = add(30_000)
    later = [add(1500) for _ in range(8)]
    assert all(large < segments and len(segments) <= 6 for segments in later)
    assert store.count("c") == 42_000
    # This file lists the spare entry points, which every search reads once the first is deleted.
    assert max(path.stat().st_size for path in tmp_path.rglob("graph.bin")) < 2000
    store.close()


def test_a_whole_life_gives_the_same_answers_on_every_store(store, tmp_path):
    database = Database(store, create=True, settings=Settings(features=80))
    list(database.add_many(Item(cover(n), f"c{n}", metadata={"odd": n % 2}) for n in range(4)))
    database.add(cover(0).rotate(5), "twin")
    database.remove(label="twin")
    database.relabel("c1", "one")
    database.rebuild(prune_distance=0.25)
    assert database.check().ok
    for method in ("parts", "histogram"):
        assert database.query(cover(1), method=method).label == "one"
        assert database.query(cover(1), method=method, where={"odd": 0}).label is None
    copied = database.copy_to(tmp_path / "backup")
    assert (copied.images, copied.parts + copied.pruned) == (4, 320)
    for name in store.names():
        store.drop(name)
    with Database(tmp_path / "backup") as backup:
        backup.copy_to(store)
    assert Database(store).query(snap(2).crop((250, 80, 710, 640))).label == "c2"
