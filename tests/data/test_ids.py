import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from alsolike.data.ids import UNKNOWN, Ids, Texts
from alsolike.data.interner import Interner
from tests import reference

# Lengths around each edge of the key, and strings that differ only in a last or a NUL byte.
texts = st.text("a\0é", max_size=14) | st.text(max_size=40)


def series(strings):
    return pl.Series(strings, dtype=pl.String)


@given(st.lists(st.lists(st.tuples(texts, st.sampled_from([0, 1, 4095])))))
def test_the_interner_is_a_dictionary(batches):
    interner, numbers = Interner(), {}
    for batch in batches:
        strings = series(["skipped", *(text for text, _ in batch)])[1:]
        codes = interner.add(strings, np.array([scope for _, scope in batch], np.uint32))
        assert all(numbers.setdefault(key, code) == code for key, code in zip(batch, codes, strict=True))
    assert list(zip(interner.texts().series, interner.scopes(), strict=True)) == sorted(numbers, key=numbers.get)


def test_a_table_large_enough_to_be_probed_by_region():
    numbers = pl.Series(np.random.default_rng(0).integers(400_000, size=900_000))
    strings = pl.select(
        pl.when(numbers % 2 == 0).then(pl.lit("a long prefix ")).otherwise(pl.lit("")) + numbers.cast(str)
    )
    interner = Interner()
    codes = np.concatenate([interner.add(piece.to_series()) for piece in strings.iter_slices(50_000)])
    assert len(interner) == numbers.n_unique()
    assert interner.texts().series.gather(codes).equals(strings.to_series())


def colliding_ids():
    """Two ids of 16 bytes with one hash."""
    found = []
    for number in range(10**6):
        tail = f"{number:08d}".encode()
        state = reference.mix(int.from_bytes(tail, "little"))
        head = (-state % 2**64).to_bytes(8, "little")  # the head then cancels the tail
        if head.isascii():
            found.append((head + tail).decode())
        if len(found) == 2:
            return found
    raise AssertionError


def test_ids_with_one_hash_stay_apart():
    first, second = colliding_ids()
    assert reference.hash_text(first) == reference.hash_text(second)
    assert Interner().add(series([first, second, first])).tolist() == [0, 1, 0]
    assert Ids.index(Texts.of(series([first, second]))).find_known([second, first]) == [1, 0]


@given(st.lists(texts, unique=True), st.lists(texts))
def test_ids_are_found_hashed_and_returned_unchanged(known, others):
    ids = Ids.index(Texts.of(series(known)))
    expected = [known.index(text) if text in known else UNKNOWN for text in known + others]
    assert [ids.find(text) for text in known + others] == expected
    assert ids.find_each(Texts.of(series(known + others))).tolist() == expected
    assert ids.hashes().tolist() == [reference.hash_text(text) for text in known]
    assert ids.take(np.arange(len(known), dtype=np.uint32)[::-1].copy()).decode(range(len(known))) == known[::-1]
