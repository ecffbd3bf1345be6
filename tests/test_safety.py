"""Interruptions, collections that disagree, and full disks."""

import itertools
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import EXHAUSTIVE, SMALL, copied, cover, covers_in, encoded, open_store, run

from structrec_vdb import Database, Item, StoreError
from structrec_vdb.store.folder import shards
from structrec_vdb.store.protocol import Point

PICTURES = [encoded(cover(seed).reduce(3).rotate(turn)) for seed in range(4) for turn in (0, 2)]


class Interrupting:
    """A store whose write number `at` is the last, and that can then forget what was not committed."""

    address, read_only = None, False

    def __init__(self, store, at):
        self.store, self.at, self.writes, self.location, self.uncommitted = store, at, 0, store.location, []

    def __getattr__(self, method):
        def call(*arguments, **options):
            writes = method in ("upsert", "load", "delete") and (arguments := (arguments[0], list(arguments[1])))[1]
            if writes:
                ids = [getattr(each, "id", each) for each in arguments[1]]
                self.uncommitted.append((arguments[0], ids, self.store.get(arguments[0], ids, True)))
            result = getattr(self.store, method)(*arguments, **options)
            if method == "commit":
                self.uncommitted.clear()
            if writes or method in ("create", "drop"):
                self.writes += 1
                if self.writes == self.at:
                    raise KeyboardInterrupt
            return result

        return call

    def lose_power(self):
        """Of the uncommitted writes only the last collection's survive, as collections have no order among them."""
        survivor = self.uncommitted[-1][0] if self.uncommitted and self.writes == self.at else None
        for name, ids, before in reversed(self.uncommitted):
            if name != survivor and name in self.store.names():
                self.store.delete(name, ids)
                self.store.upsert(name, before)
        self.store.close()


def contents(database):
    info = database.info()
    return sorted((p.id, p.label) for p in database.pictures()), info.parts, info.pruned, info.pending


def start(database):
    list(database.add_many(Item(PICTURES[n], label, f"p{n}") for n, label in ((0, "a"), (1, "b"), (2, "c"))))
    database.train_vocabulary(words=64)  # the default words would be learnt again at every change


CHANGES = {
    "add": lambda database: list(database.add_many([Item(PICTURES[3], "c", "p3"), Item(PICTURES[4], "d", "p4")])),
    "replace": lambda database: database.add(PICTURES[6], "b", id="p1"),
    "remove": lambda database: database.remove(label="b"),
    "relabel": lambda database: database.relabel_picture("p1", "a"),
    "rename": lambda database: database.relabel("c", "renamed"),
    "rebuild": lambda database: database.rebuild(prune=False),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_interruption_after_any_write_is_finished_by_the_same_command(tmp_path, change):
    with Database("start", create=True, settings=SMALL) as database:
        start(database)
    outcomes = []
    for at in itertools.count(1, 1 if EXHAUSTIVE else 5 if change == "rebuild" else 2):
        copied("start", "db")
        store = Interrupting(open_store("db", False, 1), at)
        with suppress(KeyboardInterrupt), Database(store) as database:
            CHANGES[change](database)
        store.lose_power()
        with Database("db") as database:
            if store.writes == at:
                listed = Counter(picture.label for picture in database.pictures())
                assert database.labels() == listed
                for method in ("parts", "histogram"):
                    assert database.query(PICTURES[2], method=method).label in ("c", "renamed")
                    assert (database.query(PICTURES[4], method=method).label == "d") == ("d" in listed)
                CHANGES[change](database)
            assert database.check().problems == []
            outcomes.append(contents(database))
        shutil.rmtree("db")
        if store.writes < at:
            break
    assert len(outcomes) > 3
    assert outcomes == [outcomes[-1]] * len(outcomes)


def lose(role, count=1):
    return lambda c: c.collection(role).delete([point.id for point in c.collection(role).scan()][:count])


def stray(role):
    return lambda c: c.collection(role).upsert([next(c.collection(role).scan(vectors=True))._replace(id=99 << 31)])


DAMAGE = {
    **{f"lost {role}": lose(role) for role in ("parts", "pruned", "histograms", "features", "pictures")},
    **{f"stray {role}": stray(role) for role in ("parts", "histograms", "features")},
    "dropped parts": lambda c: c._store.drop(c.collection("parts").name),
    "another writer's features": lambda c: c.collection("features").upsert([Point(1, c.packed([3])[3])]),
    "another writer's record": lambda c: c.save([c.records([1])[1].but(serial=50)]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_check_finds_damage_and_repair_mends_it(damage):
    for number in range(3):
        Path(f"p{number}.jpg").write_bytes(PICTURES[number])
    with Database("structrec.db", create=True, settings=SMALL) as database:
        database.ingest(sorted(Path().glob("*.jpg")))
        before = contents(database)
        DAMAGE[damage](database._current())
    assert (run("check").status, run("check", "--repair").status, run("check").status) == (1, 0, 0)
    with Database("structrec.db") as database:
        assert contents(database) == before


def test_a_full_disk_is_a_clear_error_and_the_same_command_finishes(db, tmp_path, monkeypatch):
    db.add(cover(0), "c0")
    folder, usage, asked = covers_in(tmp_path / "in", [1, 2]), shutil.disk_usage(tmp_path), itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000) if next(asked) > 3 else usage)
        with pytest.raises(StoreError, match=r"disk .* is full"):
            db.ingest(folder)
        assert db.query(cover(0)).label == "c0"
    db.ingest(folder)
    assert (db.info().images, db.check().ok) == (3, True)


def test_a_disk_that_something_else_filled_gives_up_the_reserve(db, tmp_path, monkeypatch):
    db.add(cover(0), "c0")
    db.close()
    reserve, usage = Path(db.location) / "reserve", shutil.disk_usage(tmp_path)
    assert reserve.stat().st_size == shards.RESERVE_BYTES
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))
    with Database(db.location) as database:
        assert (database.query(cover(0)).label, reserve.exists()) == ("c0", False)
