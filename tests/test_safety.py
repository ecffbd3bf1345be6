"""Interruptions, damage, full disks and other processes."""

import itertools
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from helpers import STRUCTREC, cover, covers_in, encoded, run
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from structrec_vdb import BusyError, Database, Item, Settings, StoreError
from structrec_vdb.store import edge, open_store
from structrec_vdb.store.protocol import Point

SMALL = Settings(size=128, features=48)
PICTURES = [encoded(cover(seed).reduce(3).rotate(turn)) for seed in range(4) for turn in (0, 2)]


class Interrupting:
    """A store whose write number `at` is the last."""

    def __init__(self, store):
        self.store, self.at, self.writes, self.location = store, None, 0, store.location

    def __getattr__(self, name):
        def call(*arguments, **options):
            arguments = [list(each) if name == "upsert" and n else each for n, each in enumerate(arguments)]
            result = getattr(self.store, name)(*arguments, **options)
            if name in ("create", "drop") or (name in ("upsert", "delete") and arguments[1]):
                self.writes += 1
                if self.writes == self.at:
                    raise KeyboardInterrupt
            return result

        return call


def contents(database):
    info = database.info()
    return sorted((p.id, p.label) for p in database.pictures()), info.parts, info.pruned, info.pending


def start(database):
    list(database.add_many(Item(PICTURES[n], label, f"p{n}") for n, label in ((0, "a"), (1, "b"), (2, "c"))))


CHANGES = {
    "add": lambda database: list(database.add_many([Item(PICTURES[3], "c", "p3"), Item(PICTURES[4], "d", "p4")])),
    "replace": lambda database: database.add(PICTURES[6], "b", id="p1"),
    "remove": lambda database: database.remove(label="b"),
    "relabel": lambda database: database.relabel_picture("p1", "a"),
    "rebuild": lambda database: database.rebuild(prune=False),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_interruption_after_any_write_is_finished_by_the_same_command(tmp_path, change):
    with Database("start", create=True, settings=SMALL) as database:
        start(database)
    outcomes = []
    for at in itertools.count(1):
        subprocess.run(["cp", "-r", "start", "db"], check=True)  # shutil would fill the sparse files
        store = Interrupting(open_store("db", False, 1))
        database, store.at = Database(store), at
        try:
            CHANGES[change](database)
        except KeyboardInterrupt:
            listed = {picture.label for picture in database.pictures()}
            for method in ("parts", "histogram"):
                assert database.query(PICTURES[2], method=method).label == "c"
                assert (database.query(PICTURES[4], method=method).label == "d") == ("d" in listed)
            CHANGES[change](database)
        assert database.check().problems == []
        outcomes.append(contents(database))
        store.close()
        shutil.rmtree("db")
        if store.writes < at:
            break
    assert len(outcomes) > 5
    assert outcomes == [outcomes[-1]] * len(outcomes)


def test_any_history_leaves_a_sound_database_with_every_picture_findable(tmp_path):
    folders, numbers, labels = itertools.count(), st.integers(0, len(PICTURES) - 1), st.sampled_from("abc")

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.path, self.model = tmp_path / str(next(folders)), {}
            self.database = Database(self.path, create=True, settings=SMALL)

        @rule(items=st.lists(st.tuples(st.sampled_from("uvwxyz"), numbers, labels), min_size=1, max_size=3))
        def add(self, items):
            list(self.database.add_many(Item(PICTURES[number], label, id) for id, number, label in items))
            self.model |= {id: (number, label) for id, number, label in items}

        @precondition(lambda self: self.model)
        @rule(data=st.data(), label=st.none() | labels)
        def remove_or_relabel(self, data, label):
            id = data.draw(st.sampled_from(sorted(self.model)))
            number, _ = self.model.pop(id)
            if label:
                self.database.relabel_picture(id, label)
                self.model[id] = number, label
            else:
                self.database.remove(id)

        @rule()
        def reopen(self):
            self.database.close()
            self.database = Database(self.path)

        @invariant()
        def agrees(self):
            assert self.database.check().problems == []
            assert {p.id: p.label for p in self.database.pictures()} == {
                i: label for i, (_, label) in self.model.items()
            }
            for (id, (number, _)), method in itertools.product(self.model.items(), ("parts", "histogram")):
                matches = self.database.query(PICTURES[number], method=method, per_picture=True, top=6).matches
                assert id in {match.id for match in matches if match.outline}

        def teardown(self):
            self.database.close()

    run_state_machine_as_test(History, settings=settings(max_examples=6, stateful_step_count=10))


def lose(role, count=1):
    return lambda c: c.store.delete(c[role], [point.id for point in c.store.scan(c[role])][:count])


def stray(role):
    return lambda c: c.store.upsert(c[role], [next(c.store.scan(c[role], vectors=True))._replace(id=99 << 31)])


DAMAGE = {
    **{f"lost {role}": lose(role) for role in ("parts", "pruned", "histograms", "features")},
    **{f"stray {role}": stray(role) for role in ("parts", "histograms", "features")},
    "dropped parts": lambda c: c.store.drop(c["parts"]),
    "another writer's features": lambda c: c.store.upsert(c["features"], [Point(1, c.packed([3])[3])]),
    "another writer's record": lambda c: c.save([c.records([1])[1].model_copy(update={"serial": 50})]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_check_finds_damage_and_repair_mends_it(damage):
    for number in range(3):
        Path(f"p{number}.jpg").write_bytes(PICTURES[number])
    with Database("structrec.db", create=True, settings=SMALL) as database:
        database.ingest(sorted(Path().glob("*.jpg")))
        before = contents(database)
        DAMAGE[damage](database.catalogue())
    assert (run("check").status, run("check", "--repair").status, run("check").status) == (1, 0, 0)
    with Database("structrec.db") as database:
        assert contents(database) == before


def test_a_database_that_lost_its_state_is_not_overwritten(db):
    db.add(cover(0), "c0")
    db.close()
    shutil.rmtree(Path(db.location) / "state")
    with pytest.raises(StoreError, match="lost its state"):
        Database(db.location, create=True)
    assert (Path(db.location) / "features-0").is_dir()


def test_a_full_disk_is_a_clear_error_and_the_same_command_finishes(db, tmp_path, monkeypatch):
    db.add(cover(0), "c0")
    folder, usage, asked = covers_in(tmp_path / "in", [1, 2]), shutil.disk_usage(tmp_path), itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(edge.shutil, "disk_usage", lambda path: usage._replace(free=1000) if next(asked) > 3 else usage)
        with pytest.raises(StoreError, match=r"disk .* is full"):
            db.ingest(folder)
        assert db.query(cover(0)).label == "c0"
    db.ingest(folder)
    assert (db.info().images, db.check().ok) == (3, True)


def test_a_disk_that_something_else_filled_gives_up_the_reserve(db, tmp_path, monkeypatch):
    db.add(cover(0), "c0")
    db.close()
    reserve, usage = Path(db.location) / "reserve", shutil.disk_usage(tmp_path)
    assert reserve.stat().st_size == edge.RESERVE_BYTES
    monkeypatch.setattr(edge.shutil, "disk_usage", lambda path: usage._replace(free=0))
    with Database(db.location) as database:
        assert (database.query(cover(0)).label, reserve.exists()) == ("c0", False)


def test_a_second_opener_waits_and_then_names_the_holder(db):
    with pytest.raises(BusyError, match=r"held by process \d+"):
        Database(db.location, wait=0.1)
    threading.Timer(0.2, db.close).start()
    with Database(db.location, wait=30) as second:
        assert second.info().images == 0


def test_a_long_ingest_lets_a_waiting_query_in(db, tmp_path):
    db.add(cover(0), "c0")
    (picture := tmp_path / "q.jpg").write_bytes(encoded(cover(0)))
    query = subprocess.Popen([*STRUCTREC, "query", picture, "--db", db.location], stdout=subprocess.PIPE, text=True)
    with db._store.writing():
        while query.poll() is None:
            db._store.give_way()
    assert ": c0 (" in query.communicate()[0]
    assert db.add(cover(1), "c1").status == "added"


def test_two_ingests_at_once_both_land(tmp_path):
    folders = [covers_in(tmp_path / str(start), range(start, start + 3)) for start in (0, 3)]
    processes = [subprocess.Popen([*STRUCTREC, "ingest", folder], stdout=subprocess.DEVNULL) for folder in folders]
    assert [process.wait() for process in processes] == [0, 0]
    assert run("check", "--json").json == {"ok": True, "pictures": 6, "problems": [], "repaired": []}
