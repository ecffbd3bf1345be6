"""What a picture is to the collection, from a table. A record reads: content, label, paths, and what else matters."""

from collections import Counter

import pytest

from structrec_vdb.ingest.labels import Follow, joining
from structrec_vdb.ingest.prepare import PreparedPicture
from structrec_vdb.ingest.reconcile import Context, reconcile
from structrec_vdb.repository.records import Record, Stamp


def stored(content, label, paths="", id=None, **metadata):
    """A label in capitals is explicit."""
    files = dict.fromkeys(paths, Stamp())
    fields = {"named": bool(id), "explicit": label.isupper(), "files": files, "metadata": metadata}
    return Record(0, id or content, label, content, (1, 1), **fields, status="live", dirty=False)


def given(content, path=None, label=None, id=None, row=None, other_rows="", **metadata):
    derived = None if label else path
    return PreparedPicture(content, path, Stamp(), label, id, metadata, row, derived, other_rows=frozenset(other_rows))


def shown(record):
    return record.digest, record.label, "".join(record.files), record.named and record.id, record.metadata


# name: (records, picture, stale paths, status, the records that stay)
CASES = {
    "new": ([], given("1", "a"), "", "added", [stored("1", "a", "a")]),
    "unchanged": ([stored("1", "a", "a")], given("1", "a"), "", "unchanged", [stored("1", "a", "a")]),
    "copied": ([stored("1", "a", "a")], given("1", "b"), "", "updated", [stored("1", "a", "ab")]),
    "moved": ([stored("1", "L", "ac")], given("1", "b"), "a", "updated", [stored("1", "L", "bc")]),
    "edited": ([stored("1", "L", "a", "x", k=1)], given("2", "a"), "", "replaced", [stored("2", "L", "a", "x", k=1)]),
    "one copy edited": (
        [stored("1", "L", "ab", "x")],
        given("2", "a"),
        "",
        "added",
        [stored("1", "L", "b", "x"), stored("2", "L", "a")],
    ),
    "path reused with another label": (
        [stored("1", "L", "a")],
        given("2", "a", "M"),
        "",
        "added",
        [stored("1", "L"), stored("2", "M", "a")],
    ),
    "path reused with another id": (
        [stored("1", "L", "a", "x")],
        given("2", "a", "L", "y"),
        "",
        "added",
        [stored("1", "L", "", "x"), stored("2", "L", "a", "y")],
    ),
    "edited under two labels": (
        [stored("1", "L", "a"), stored("1", "M", "a")],
        given("2", "a"),
        "",
        "replaced",
        [stored("2", "L", "a"), stored("2", "M", "a")],
    ),
    "edited, with its other row to come": (
        [stored("1", "L", "a"), stored("1", "M", "a")],
        given("2", "a", "L", row="1", other_rows="LM"),
        "",
        "replaced",
        [stored("1", "M", "a"), stored("2", "L", "a")],
    ),
    "replaced by id": (
        [stored("1", "L", "", "x", k=1)],
        given("2", None, "M", "x"),
        "",
        "replaced",
        [stored("2", "M", "", "x")],
    ),
    "a derived label is overruled": (
        [stored("1", "a", "a")],
        given("1", "a", "L"),
        "",
        "updated",
        [stored("1", "L", "a")],
    ),
    "a second explicit label": (
        [stored("1", "L", "a")],
        given("1", "a", "M"),
        "",
        "added",
        [stored("1", "L", "a"), stored("1", "M", "a")],
    ),
    "a corrected row": (
        [stored("1", "L", "a", k=1)],
        given("1", "a", "M", row="1", k=""),
        "",
        "updated",
        [stored("1", "M", "a")],
    ),
    "a cell keeps its type": (
        [stored("1", "L", "a", K=1)],
        given("1", "a", row="1", k="1"),
        "",
        "unchanged",
        [stored("1", "L", "a", K=1)],
    ),
    "corrected metadata": (
        [stored("1", "a", "a", K=1)],
        given("1", "a", k=2),
        "",
        "updated",
        [stored("1", "a", "a", k=2)],
    ),
    "a second shop": (
        [stored("1", "a", "a", k=1)],
        given("1", "b", k=2),
        "",
        "added",
        [stored("1", "a", "a", k=1), stored("1", "b", "b", k=2)],
    ),
    "a copy gets its own metadata": (
        [stored("1", "L", "ab", k=1, j=1)],
        given("1", "b", k=2),
        "",
        "added",
        [stored("1", "L", "a", k=1, j=1), stored("1", "L", "b", k=2, j=1)],
    ),
    "both labels follow a move": (
        [stored("1", "L", "a"), stored("1", "M", "a")],
        given("1", "b"),
        "a",
        "updated",
        [stored("1", "L", "b"), stored("1", "M", "b")],
    ),
    "only the shop that moved follows": (
        [stored("1", "L", "a", k=1), stored("1", "L", "b", k=2)],
        given("1", "c"),
        "b",
        "updated",
        [stored("1", "L", "a", k=1), stored("1", "L", "c", k=2)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_reconcile(case):
    records, picture, stale, status, wanted = CASES[case]
    records = {serial: record.but(serial=serial) for serial, record in enumerate(records, 1)}
    decision = reconcile(picture, list(records.values()), Context(10, dict.fromkeys(records, dict.fromkeys(stale))))
    staying = [record for record in (records | decision.changed).values() if record.stays]
    assert (decision.status, list(map(shown, staying))) == (status, list(map(shown, wanted)))
    assert len({record.id for record in staying if record.serial >= 10}) == sum(r.serial >= 10 for r in staying)


def test_files_that_swapped_keep_their_records():
    records = [stored("1", "L", "a").but(serial=1), stored("2", "M", "b").but(serial=2)]
    changed = reconcile(given("2", "a"), records, Context(10, {2: {"b": "1"}})).changed
    assert [shown(changed[serial])[:3] for serial in (1, 2)] == [("1", "L", "b"), ("2", "M", "a")]


@pytest.mark.parametrize(
    ("pictures", "moves", "held"),
    [
        ("aa", "az az", ""),
        ("ab", "ab ba", ""),
        ("aab", "ab", ""),
        ("ab", "ab", "0"),
        ("ab", "az bz", "01"),
        ("abc", "ab bc", "01"),
        ("aabb", "az bz", ""),
    ],
)
def test_a_label_never_vanishes_into_another(pictures, moves, held):
    follows = {number: Follow(*move) for number, move in enumerate(moves.split())}
    assert joining(follows, Counter(pictures), Counter(pictures)) == set(map(int, held))
    assert (
        joining({n: f._replace(asked=True) for n, f in follows.items()}, Counter(pictures), Counter(pictures)) == set()
    )
