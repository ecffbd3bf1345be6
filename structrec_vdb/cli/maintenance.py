"""`check`, `rebuild`, `copy` and `migrate`."""

from typing import Annotated

import typer

from ..database import WAIT, current_format
from ..database import migrate as migrate_database
from ..results import Info
from ..settings import Cluster
from ..text import counted
from . import options as o
from .output import say, show, show_json

NAMED = 10  # pictures; more are only counted


def check(
    db: o.Db = o.DEFAULT_DB,
    repair: Annotated[bool, typer.Option("--repair", help="Mend what is wrong.")] = False,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Verify the files, and that the collections agree. Exits with 1 if anything is wrong.

    Example: structrec check --repair
    """
    with o.opened(db, wait) as database:
        result = database.check(repair)
    if as_json:
        show_json(result)
    else:
        for kind, lines in (("repaired", result.repaired), ("problem", result.problems)):
            for line in lines:
                show(f"{kind}: {line}")
        if result.ok:
            show(f"The database is sound: {counted(result.pictures, 'picture')}")
    if not result.ok:
        say(
            "Restore the database from a copy, or try `structrec rebuild`"
            if repair
            else "`structrec check --repair` mends this"
        )
        raise typer.Exit(1)


def rebuild(
    db: o.Db = o.DEFAULT_DB,
    extract: Annotated[bool, typer.Option("--extract", help="Read the original files again.")] = False,
    detector: o.Detector = None,
    size: o.Size = None,
    features: o.FeatureCount = None,
    selection: o.Select = None,
    parts: o.Parts = None,
    prune: o.Prune = None,
    merge: o.MergeMode = None,
    consolidate: o.Consolidate = True,
    prune_distance: o.PruneDistance = None,
    merge_distance: o.MergeDistance = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Derive parts and histograms again, with new settings if given.

    The old ones serve until the new are complete. A new detector, size or choice of features needs --extract.

    Example: structrec rebuild --extract --size 640
    """
    changes = o.settings_given(consolidate, parts=parts, prune=prune, merge=merge, prune_distance=prune_distance)
    changes |= o.given(
        merge_distance=merge_distance, detector=detector, size=size, features=features, selection=selection
    )
    with o.opened(db, wait) as database:
        without_files = database.rebuild(extract, **changes)
        found = database.info()
    for each in without_files[:NAMED]:
        say(f"note: {each.source or each.id}: {each.note}")
    if without_files:
        say(f"Used the stored pixels, which are coarser than a file, for {counted(len(without_files), 'picture')}")
    _conclude("Rebuilt", found, as_json)


def copy(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A database: a folder or a URL.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="A new place, or an earlier copy to refresh.")],
    shards: o.Shards = None,
    replicas: o.Replicas = None,
    on_disk: o.OnDisk = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Make a verified backup, or move between a folder and a server.

    Example: structrec copy structrec.db http://localhost:6333/archive
    """
    cluster = Cluster(**o.given(shards=shards, replicas=replicas, on_disk=on_disk))
    with o.opened(source, wait) as database:
        found = database.copy_to(target, cluster=cluster, wait=wait)
    _conclude("Copied and verified", found, as_json)


def migrate(db: o.Db = o.DEFAULT_DB, wait: o.Wait = WAIT, as_json: o.Json = False) -> None:
    """Upgrade a database to this release's format, as any other command would when it opens it.

    Example: structrec migrate --db catalogue.db
    """
    steps = migrate_database(db, wait)
    if as_json:
        show_json({"format": current_format(), "applied": steps})
    else:
        show(f"Applied {', '.join(steps)}" if steps else f"The database already has format {current_format()}")


def _conclude(deed: str, found: Info, as_json: bool) -> None:
    if as_json:
        show_json(found)
    else:
        show(f"{deed} {counted(found.images, 'picture')} and {counted(found.parts, 'part')} in {found.location}")
