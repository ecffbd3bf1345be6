"""The layers, and the protocol of an index."""

import ast
from pathlib import Path

import numpy as np
from helpers import SMALL, tiny

import structrec_vdb
from structrec_vdb import Database
from structrec_vdb.arrays import Sparse
from structrec_vdb.indexes import INDEXES
from structrec_vdb.indexes.protocol import Index, Method
from structrec_vdb.repository import state
from structrec_vdb.repository.collection import Point

PACKAGE = Path(structrec_vdb.__file__).parent
PLAIN_VALUES = "errors text arrays settings results"
LAYERS = f"{PLAIN_VALUES} runtime pictures features geometry store repository indexes search ingest duplicates"
LAYERS = f"{LAYERS} maintenance standalone database render demo evaluation web cli __main__ __init__".split()
ON_THE_FACADE = LAYERS[LAYERS.index("render") : -1]


def imports():
    """Each file's layer, with each layer or library that it imports."""
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level in (0, len(parts)):
                yield parts[0], (node.module or node.names[0].name).partition(".")[0]
            elif isinstance(node, ast.Import):
                yield from ((parts[0], alias.name.partition(".")[0]) for alias in node.names)


def test_imports_point_downward():
    pairs = set(imports())
    own = {(user, used) for user, used in pairs if used in LAYERS and user != used}
    assert len(own) > 50
    assert {(user, used) for user, used in own if LAYERS.index(used) > LAYERS.index(user)} == set()
    assert {user for user, used in pairs if used.startswith("qdrant")} == {"store"}
    assert {user for user, used in own if used == "store"} == {"repository"}
    public = {*PLAIN_VALUES.split(), "standalone", "database", *ON_THE_FACADE}
    assert {(user, used) for user, used in own if user in ON_THE_FACADE and used not in public} == set()


def colours(features):
    return Sparse(np.arange(len(features.colours)), features.colours)


def search_colours(scope, features, effort):
    return scope.allowed(scope.repository.collection("colours").best(colours(features), effort.results))


class ColourIndex(Index):
    roles, methods = ["colours"], [Method("colours", search_colours, weight=1)]

    def update(self, repository, dirty, progress):
        staying = repository.features(serial for serial, record in dirty.items() if record.status != "removed")
        repository.collection("colours").upsert(Point(serial, {}, colours(features)) for serial, features in staying)
        repository.collection("colours").delete([serial for serial, r in dirty.items() if r.status == "removed"])
        return dirty

    def check(self, repository, records, sound, findings, progress):
        for serial in sound.keys() - {point.id for point in repository.collection("colours").scan()}:
            findings.note("picture", "without colours", serial)


MIGRATION = """
import runpy
from structrec_vdb.store.protocol import Layout, Schema

def schemas(*detector):
    return runpy.run_path({previous!r})["schemas"](*detector) | {{"colours": Schema("sparse")}}

def upgrade(store, state, *detector):
    store.create("colours-0", Schema("sparse"), Layout())
    return state | {{"collections": state["collections"] | {{"colours": "colours-0"}}}}
"""


def test_a_third_index_needs_only_its_class_and_a_migration(monkeypatch, request):
    steps = [*state.step_files(), Path("9999_colours.py").absolute()]
    steps[-1].write_text(MIGRATION.format(previous=str(steps[-2])))
    monkeypatch.setattr(state, "step_files", lambda: steps)
    INDEXES.append(ColourIndex())
    request.addfinalizer(INDEXES.pop)
    with Database("db", create=True, settings=SMALL) as database:
        for seed in range(3):
            database.add(tiny(seed), f"c{seed}")
        database.remove(label="c0")
        database.rebuild()
        assert database.query(tiny(1), method="colours").label == "c1"
        assert database.query(tiny(9)).method == "colours"  # `auto` tries it too, when the others leave doubt
        database._current().collection("colours").delete([2])
        assert database.check().problems == ["1 picture without colours"]
        assert database.check(repair=True).ok
        database.copy_to("backup")
    with Database("backup") as backup:
        assert backup._current().collection("colours").count() == 2
