import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsolike.algorithms.cco.links import strongest_links
from alsolike.algorithms.cco.sampling import downsample
from alsolike.kernels.sparse import transpose
from tests import reference
from tests.helpers import lists_of, rows_of


def llr(k11, k12, k21, k22, **options):
    columns_of = rows_of([[0]] * k11 + [[]] * k12 + [[0]] * k21 + [[]] * k22)
    return strongest_links(rows_of([range(k11 + k12)]), columns_of, 1, 5, **options).llr.tolist()


@pytest.mark.parametrize(
    ("table", "expected"),
    [((1, 0, 0, 1), 2.77259), ((1, 0, 0, 3), 4.49868), ((1, 0, 2, 1), 0.67960), ((2, 1, 1, 0), 0.67960)],
)
def test_known_values(table, expected):
    assert llr(*table) == [pytest.approx(expected, abs=1e-5)]
    assert llr(*table, min_llr=reference.llr(*table))
    assert not llr(*table, min_llr=expected + 1e-4)


@pytest.mark.parametrize("table", [(1, 1, 1, 1), (3, 7, 21, 49), (5, 0, 0, 0), (0, 3, 3, 3)])
def test_independent_pairs_and_pairs_never_seen_together_are_dropped(table):
    assert llr(*table) == []


rows = st.lists(st.integers(0, 11), unique=True)


@given(st.lists(st.tuples(rows, rows), min_size=1, max_size=40), st.integers(1, 14), st.booleans())
def test_the_kernel_matches_its_twin(users, k, with_itself):
    primary = [row for row, _ in users]
    other = primary if with_itself else [row for _, row in users]
    own = np.arange(12, dtype=np.uint32) if with_itself else None
    links = strongest_links(transpose(rows_of(primary), 12), rows_of(other), 12, k, own_columns=own)

    def users_of(matrix):
        return {column: {user for user, row in enumerate(matrix) if column in row} for column in range(12)}

    strengths = iter(links.llr.tolist())
    for item, targets in enumerate(lists_of(links.targets)):
        twin = reference.strongest(
            users_of(primary)[item], users_of(other), len(users), k, own=item if with_itself else None
        )
        assert {target: next(strengths) for target in targets} == pytest.approx(twin, rel=1e-5)


def test_a_busy_user_and_a_popular_item_are_sampled_down_to_about_the_cap():
    matrix = rows_of([range(5000)] + [[0]] * 4000 + [[1, 2]])
    hashes = np.random.default_rng(0).integers(2**63, size=(2, 5000), dtype=np.uint64)
    busy, *fans, quiet = lists_of(downsample(matrix, 500, 0, hashes[0, :4002], hashes[1]))
    assert len(busy) == pytest.approx(500, abs=70)
    assert sum(map(len, fans)) == pytest.approx(500, abs=70)
    assert quiet == [1, 2]
    assert lists_of(downsample(matrix, 500, 1, hashes[0, :4002], hashes[1]))[0] != busy
