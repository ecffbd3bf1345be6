"""The papers' equations, on cases small enough to work out by hand."""

import cv2
import numpy as np
import pytest
from helpers import cover, snap
from hypothesis import given
from hypothesis import strategies as st

from structrec_vdb import Database, Item, Settings
from structrec_vdb.arrays import nearest, unit
from structrec_vdb.features.detectors import DETECTORS
from structrec_vdb.features.extract import Features, extract
from structrec_vdb.features.opencv import signs
from structrec_vdb.indexes.parts import ids
from structrec_vdb.indexes.parts.merge import merge, split
from structrec_vdb.indexes.parts.prune import rivals
from structrec_vdb.indexes.parts.vote import vote
from structrec_vdb.indexes.words import quantizers, voters
from structrec_vdb.indexes.words.histogram import count_words
from structrec_vdb.indexes.words.vocabulary import Codebook, Vocabulary, learn
from structrec_vdb.settings import PLAIN


def floats(*rows):
    return np.array(rows, np.float32)


POINTS, CENTRES = floats([0, 0], [0, 2], [3, 1], [10, 0], [10, 4]), floats([0, 0], [10, 0])


def flat(centres, **options):
    return Vocabulary([[Codebook(np.arange(2), centres)]], len(centres), **options)


def test_equation_1_the_nearest_centre_wins():
    winners, distances = nearest(POINTS, CENTRES)
    assert (winners.ravel().tolist(), distances.ravel().tolist()) == ([0, 0, 0, 1, 1], [0, 4, 10, 0, 16])


def test_equation_2_and_k_means():
    learnt = quantizers.kmeans(POINTS, floats([0, 0], [3, 1]))
    assert learnt.tolist() == [[1, 1], [10, 2]]
    before, after = (Vocabulary([[Codebook(np.arange(2), centres)]], 2) for centres in (CENTRES, learnt))
    assert (before.errors(POINTS).sum(), after.errors(POINTS).sum()) == (30, 2 + 2 + 4 + 4 + 4)


def test_k_means_agrees_with_scikit_learn():
    from sklearn.cluster import KMeans

    points = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    theirs = KMeans(5, init=points[:5], tol=0).fit(points).cluster_centers_
    assert quantizers.kmeans(points, points[:5]) == pytest.approx(theirs, abs=1e-4)


def test_the_set_median_is_a_member_and_ignores_an_outlier():
    assert quantizers.kmedian(floats([0], [1], [2], [4], [100]), floats([100])).tolist() == [[2]]


def test_a_step_of_fuzzy_c_means():
    # With exponent 2, the point 1 belongs 9/10 to the centre 0 and 1/10 to the centre 4.
    learnt = quantizers.fuzzy(floats([0], [1], [4]), floats([0], [4]), fuzziness=2, steps=1)
    assert learnt.ravel() == pytest.approx([0.81 / 1.81, 4.01 / 1.01], abs=1e-5)


def test_equation_3_moves_only_the_winner_at_a_falling_rate():
    # The rates are 1/2 and 1/4: 0 goes to 2, and then to 2 + (0 - 2)/4.
    assert quantizers.kohonen(floats([4], [0]), floats([0], [10]), rate=0.5).tolist() == [[1.5], [10]]


def test_equation_4_counts_by_cluster_and_leaves_out_noise():
    assert [each.tolist() for each in count_words(POINTS, flat(CENTRES))] == [[0, 1], [3, 2]]
    assert count_words(POINTS, flat(CENTRES, radius=5)).values.tolist() == [2, 1]


def test_equations_5_and_6_with_each_labels_own_centre():
    voter = voters.own_centres([POINTS[:3], POINTS[3:]], 1, quantizers.kmeans)
    assert voter.scores(floats([5, 1], [6, 2], [9, 9])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("method", "scores"),
    [("clusters", [3, 2]), ("weights", [3 + 2 * 3 / 8, 2 * 5 / 8]), ("integral", [(12 + 6) / 5, 2])],
)
def test_voting_with_common_clusters(method, scores):
    voter = voters.common_clusters(method, CENTRES, np.array([[4, 3], [0, 5]]))
    assert voter.scores(POINTS) == pytest.approx(scores)


@given(st.sampled_from([2, 3, 17, 400, 5000, 70_001]))
def test_a_vocabulary_has_any_size(words):
    descriptors = unit(np.random.default_rng(0).random((400, 8)))
    vocabulary = learn(descriptors, words, quantizers.kohonen)
    assert vocabulary.words == words > vocabulary.assign(descriptors, soft=True)[0].max()


def part(owner, strength=1, feature=0, views=1, frame=1):
    return int(ids.part_ids(*map(np.array, (owner, feature, frame, views, strength))))


@given(
    st.integers(1, ids.MAX_SERIAL), st.integers(1, 63), st.integers(0, 8191), st.integers(1, 4095), st.integers(0, 15)
)
def test_a_parts_id_gives_back_its_fields(owner, strength, feature, views, direction):
    packed = np.array(part(owner, strength, feature, views, np.exp(1j * np.pi / 8 * direction)))
    fields = (ids.owner_of, ids.strength_of, ids.feature_of, ids.views_of, ids.direction_of)
    assert [int(field(packed)) for field in fields] == [owner, strength, feature, views, direction]


def test_the_plain_vote_is_weighted_by_raw_strength():
    found, frames = np.array([[part(1)], [part(1, feature=1)], [part(2, strength=3)]]), np.array([1, 1j, -1])
    assert vote(found, np.zeros((3, 1)), frames, "raw").by_owner() == {2: 3, 1: 2}
    assert vote(found, np.zeros((3, 1)), frames, "none").by_owner() == {1: 2, 2: 1}


def test_a_vote_counts_by_margin_once_a_picture_and_for_every_view():
    found = np.array([[part(1, 16, views=0b11), part(1, feature=1), part(3), part(4)]])
    totals = vote(found, floats([0.1, 0.2, 0.2, 0.4]), np.ones(1), "damped").by_picture({1: [1, 2], 3: [3]})
    assert totals == pytest.approx({1: 2 * 0.75**1.25, 2: 2 * 0.75**1.25, 3: 0.5**1.25}, abs=1e-4)


def test_votes_count_fully_upright_half_turned_and_not_from_all_directions():
    frames = np.exp(1j * np.pi / 8 * np.arange(16))
    found = [
        [part(1, feature=n, frame=frame), part(2, feature=n, frame=1j * frame), part(3, feature=n), part(4, feature=n)]
        for n, frame in enumerate(frames)
    ]
    totals = vote(np.array(found), np.tile([0, 0, 0, 1.0], (16, 1)), frames, "none").by_owner()
    assert totals == pytest.approx({1: 16, 2: 8, 3: 0, 4: 0}, abs=1e-3)


def test_the_papers_clustering_stores_the_mean_and_the_size():
    descriptors = np.zeros((3, 128), np.float32)
    descriptors[:, :4] = unit(floats([1, 1.1, 1, 1], [1.1, 1, 1, 1], [1, 0, 0, 0]))
    view = Features(np.zeros(3, np.complex64), np.ones(3, np.complex64), descriptors, (9, 9), None, None)
    parts = merge([5], [view], DETECTORS["sift"], "all", 0.2)
    assert parts.ids.tolist() == [part(5, 2), part(5, 1, feature=2)]
    assert parts.vectors[0, :4].tolist() == [255, 255, 250, 250]


@pytest.mark.parametrize("count", [50, 6000])
def test_rivals_are_close_parts_of_another_label(count):
    vectors = np.random.default_rng(0).integers(0, 250, (count, 32), np.uint8)
    vectors[[1, 3]] = vectors[[0, 2]] + 1
    labels = np.arange(count)
    labels[3] = 2
    assert rivals(vectors, labels, 6).tolist() == [1, 0] + [-1] * (count - 2)


@given(st.lists(st.uuids().map(str), unique=True, max_size=80))
def test_groups_are_small_and_cover_the_label(digests):
    groups = split(digests)
    assert [index for group in groups for index in group] == list(range(len(digests)))
    assert all(0 < len(group) <= 12 for group in groups)


@pytest.mark.parametrize("name", ["orb", "akaze"])
def test_binary_descriptors_are_compared_by_hamming_distance(name):
    detector = DETECTORS[name]
    raw = np.random.default_rng(0).integers(0, 256, (2, detector.dimensions // 8), np.uint8)
    hamming, (a, b) = cv2.norm(raw[0], raw[1], cv2.NORM_HAMMING), signs(raw)
    assert np.abs(detector.indexed(a).astype(int) - detector.indexed(b)).sum() == hamming
    assert detector.score(np.linalg.norm(a - b)) == pytest.approx(hamming, abs=1e-3)


@pytest.mark.parametrize("detector", ["sift", "orb", "akaze", "kaze"])
def test_every_detector_recognises(detector):
    with Database("db", create=True, settings=Settings(detector=detector)) as database:
        list(database.add_many(Item(cover(n), f"c{n}") for n in range(4)))
        for method in ("parts", "histogram"):
            assert [database.query(snap(n), method=method).label for n in (2, 50)] == ["c2", None]


def test_equalising_keeps_the_most_significant_or_random_features():
    best, chance = (extract(np.asarray(cover(0)), DETECTORS["sift"], 30, how) for how in ("significance", "random"))
    assert (len(best), len(chance)) == (30, 30)
    assert len(np.intersect1d(best.points, chance.points)) < 10


@pytest.mark.parametrize(
    "options", [{"method": m} for m in ("subcentres", "centres", "clusters", "weights", "integral")] + [PLAIN]
)
def test_the_papers_methods_run_on_the_store(shelf, options):
    assert shelf.query(cover(3).rotate(5), **options).label == "c3"


@pytest.mark.parametrize("algorithm", quantizers.QUANTIZERS)
def test_more_words_lower_the_error_of_every_quantizer(db, algorithm):
    list(db.add_many(Item(cover(n), f"c{n}") for n in range(3)))
    few, many = (db.train_vocabulary(algorithm=algorithm, words=words) for words in ("labels", 40))
    assert (few.words, many.words) == (3, 40)
    assert many.error < 0.85 * few.error
    assert db.train_vocabulary(algorithm="kohonen", resume=True).error < 1.05 * many.error
    whole = np.sum(db.cluster_table().counts)
    db.train_vocabulary(words=8, noise=0.3)
    assert 0.6 < np.sum(db.cluster_table().counts) / whole < 0.75
    assert db.check().ok
