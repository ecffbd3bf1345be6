"""Any history of changes to files and to the database, against a simple model of what the user expects."""

import itertools
import os
import shutil
from pathlib import Path

from helpers import EXHAUSTIVE, SMALL, tiny, written
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from structrec_vdb import Database

EXAMPLES = 150 if EXHAUSTIVE else 4
SEEDS = st.integers(0, 5)
NAMES = st.sampled_from([f"{folder}{name}.jpg" for folder in ("", "a/", "b/") for name in "xyz"])


def test_any_history_leaves_what_the_user_expects(tmp_path):
    """Files are labelled by their paths, and downloads by the user."""
    numbers = itertools.count()

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.home = tmp_path / str(next(numbers))
            self.root, self.files, self.added = self.home / "root", {}, {}
            self.database = Database(self.home / "db", create=True, settings=SMALL)

        @initialize(files=st.dictionaries(NAMES, SEEDS, min_size=3))
        def start(self, files):
            for name, seed in (files | {"anchor.jpg": 6}).items():
                self.write(name, seed)
            self.database.ingest(self.root, label_from="path")
            self.database.train_vocabulary(words=256)

        @rule(name=NAMES, seed=SEEDS)
        def write(self, name, seed):
            """A new file, a copy of another, or an edit. All files have one size and time."""
            os.utime(written(self.root / name, seed), (1, 1))
            self.files[name] = seed

        @rule(old=NAMES, new=NAMES)
        def rename_or_swap(self, old, new):
            if old in self.files and old != new:
                (self.root / new).parent.mkdir(exist_ok=True)
                spare = (self.root / old).rename(self.home / "spare")
                if new in self.files:
                    (self.root / new).rename(self.root / old)
                spare.rename(self.root / new)
                swap = {old: new, new: old}
                self.files = {swap.get(name, name): seed for name, seed in self.files.items()}

        @rule(name=NAMES)
        def delete(self, name):
            (self.root / name).unlink(missing_ok=True)
            self.files.pop(name, None)

        @rule()
        def move_the_root(self):
            self.sync()
            self.root = Path(shutil.move(self.root, self.home / f"moved{next(numbers)}"))
            self.sync()

        @rule(id=st.sampled_from("uvw"), seed=st.integers(10, 13), label=st.sampled_from("AB"))
        def download_and_add(self, id, seed, label):
            self.database.add(written(self.home / "tmp.jpg", seed), label, id=id)
            self.added[id] = seed, label

        @precondition(lambda self: self.added)
        @rule(data=st.data(), label=st.sampled_from([None, "A", "C"]))
        def remove_or_relabel(self, data, label):
            seed, _ = self.added.pop(id := data.draw(st.sampled_from(sorted(self.added))))
            if label:
                self.database.relabel_picture(id, label)
                self.added[id] = seed, label
            else:
                self.database.remove(id)

        @rule()
        def reopen(self):
            self.database.close()
            self.database = Database(self.home / "db")

        @rule()
        def sync(self):
            before = {picture.id: picture.label for picture in self.database.pictures()}
            preview = self.database.ingest(self.root, sync=True, dry_run=True)
            summary = self.database.ingest(self.root, sync=True, confirm=True)
            after = {picture.id: picture for picture in self.database.pictures()}
            changed = {
                (id, old, after[id].label) for id, old in before.items() if id in after and after[id].label != old
            }
            assert {(each.id, each.old, each.new) for each in preview.relabelled if each.id in before} == changed
            assert (len(preview.missing), summary.not_joined) == (summary.removed, [])
            assert {id: after[id].label for id in after if id in "uvw"} == {id: it[1] for id, it in self.added.items()}
            stored = [picture for id, picture in after.items() if id not in self.added]
            places = [sorted(os.path.relpath(path, self.root) for path in picture.paths) for picture in stored]
            by_content = [sorted(n for n in self.files if self.files[n] == seed) for seed in set(self.files.values())]
            assert sorted(places) == sorted(by_content)
            assert all(picture.image == str(self.root / picture.label) for picture in stored)
            assert self.database.check().problems == []

        def teardown(self):
            with self.database:
                if self.files:
                    self.sync()
                    wanted = [*self.added.items(), *((name, (seed,)) for name, seed in self.files.items())]
                    for (name, (seed, *_)), method in itertools.product(wanted, ("parts", "histogram")):
                        (picture,) = self.database.pictures(name if name in self.added else self.root / name)
                        found = self.database.query(tiny(seed), method=method, per_picture=True, top=6).matches
                        assert picture.id in {match.id for match in found if match.outline}
            shutil.rmtree(self.home)

    run_state_machine_as_test(History, settings=settings(max_examples=EXAMPLES, stateful_step_count=20))
