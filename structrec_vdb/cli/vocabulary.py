"""`vocabulary train` and `vocabulary show`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ..database import WAIT
from ..errors import NotFoundError
from ..settings import Algorithm
from ..text import counted
from . import options as o
from .output import Cell, csv_writer, show, show_json, show_table

vocabulary = typer.Typer(help="Work on the visual words. The default ones look after themselves.", no_args_is_help=True)


@vocabulary.command()
def train(
    db: o.Db = o.DEFAULT_DB,
    algorithm: Annotated[Algorithm, typer.Option(help="The quantizer.")] = "kmeans",
    words: Annotated[
        str | None, typer.Option(metavar="N|labels", help="How many words, or one for each label.")
    ] = None,
    noise: Annotated[float, typer.Option(metavar="SHARE", help="Filter the features farthest from every word.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", "--continue", help="Start from the current words.")] = False,
    seed: Annotated[int, typer.Option(help="For the sample and the first centres.")] = 0,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Learn the words anew, and replace the histograms in one step.

    A vocabulary trained with options stays as it is. Without options, the self-tending default comes back.

    Example: structrec vocabulary train --algorithm kohonen --words 256
    """
    with o.opened(db, wait) as database:
        trained = database.train_vocabulary(algorithm=algorithm, words=words, noise=noise, resume=resume, seed=seed)
    if as_json:
        show_json(trained)
    else:
        show(
            f"Learnt {counted(trained.words, 'word')} by {algorithm} from {counted(trained.descriptors, 'descriptor')}"
        )
        show(f"Quantization error: {trained.error:,.1f}, or {trained.mean_error:.4f} a descriptor")


@vocabulary.command("show")
def show_clusters(
    db: o.Db = o.DEFAULT_DB,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Draw a heat map.")] = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
) -> None:
    """Show how each label's features spread over the clusters: the paper's Table I.

    The clusters are the words of a vocabulary of up to 4,096. With a larger one there is a cluster for each label.

    Example: structrec vocabulary show -o clusters.png
    """
    o.one_format(as_json, as_csv)
    output = output and o.new_image(output)
    with o.opened(db, wait) as database:
        table = database.cluster_table()
    if not table.labels:
        raise NotFoundError("the database has no pictures")
    if output:
        from ..render.drawing import draw_heat_map

        draw_heat_map(table.labels, np.array(table.counts)).save(output)
    header = ["label", *(f"M{number}" for number in range(1, len(table.counts[0]) + 1))]
    rows: list[list[Cell]] = [[label, *counts] for label, counts in zip(table.labels, table.counts, strict=True)]
    if as_json:
        show_json(table)
    elif as_csv:
        write = csv_writer(header)
        for row in rows:
            write(row)
    else:
        show_table(header, rows)
