import json
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import alsolike
from alsolike import ModelError
from alsolike.model.layout import DamageError, from_arrays, to_arrays
from tests.helpers import contents, rule


@pytest.fixture
def saved(shop, tmp_path):
    shop.save(tmp_path / "model")
    return tmp_path / "model"


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_saved_model_is_the_same_model(shop, saved, tmp_path):
    loaded = alsolike.load(saved)
    assert contents(loaded) == contents(shop)
    assert loaded.parts.algorithm == shop.parts.algorithm
    loaded.save(tmp_path / "copy")
    assert files(tmp_path / "copy") == files(saved)


def test_saving_again_replaces_the_model_and_nothing_else(shop, shop_events, saved):
    (saved / "notes.txt").write_text("mine")
    old, new = alsolike.load(saved), alsolike.train(shop_events[:6])
    new.save(saved)
    assert contents(alsolike.load(saved)) == contents(new)
    assert old.recommend(user="u7") == shop.recommend(user="u7")
    assert sorted(path.name for path in saved.glob("[!.]*")) == ["alsolike-arrays-2", "manifest.json", "notes.txt"]


@pytest.mark.parametrize("name", ["photo.jpg", "manifest.json", "arrays-1/mine.npy"])
def test_a_folder_that_is_not_a_model_is_left_alone(name, shop, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"name": "mine"}')
    before = files(tmp_path)
    for target in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(ModelError):
            shop.save(target)
    assert files(tmp_path) == before


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_previous_model(fault, shop_events, saved, monkeypatch):
    def fail(_):
        raise fault

    before, new = files(saved), alsolike.train(shop_events[:6])
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises((ModelError, KeyboardInterrupt)):
        new.save(saved)
    assert files(saved) == before


def test_a_killed_save_leaves_the_previous_model_and_does_not_block_the_next(shop, saved, tmp_path):
    program = (
        "import os, sys, alsolike; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "alsolike.load(sys.argv[1]).save(sys.argv[2])"
    )
    for target in (saved, tmp_path / "first"):
        assert subprocess.run([sys.executable, "-c", program, saved, target], check=False).returncode == -9
        assert contents(alsolike.load(saved)) == contents(shop)
        shop.save(target)
        assert len(list(target.glob("*arrays-*"))) == 1


def test_readers_and_writers_at_once(shop, saved):
    def save_or_load(turn):
        if turn % 4 == 0:
            shop.save(saved)
        return contents(alsolike.load(saved))

    with ThreadPoolExecutor(4) as pool:
        assert all(each == contents(shop) for each in pool.map(save_or_load, range(40)))


@pytest.mark.parametrize("damage", [lambda data: data[:-2], lambda data: b"", lambda data: data[:-1] + b"\xee", None])
def test_damage_to_any_file_is_noticed(damage, saved):
    for name, whole in files(saved).items():
        if whole:
            (saved / name).unlink()
            if damage:
                (saved / name).write_bytes(damage(whole))
            with pytest.raises(ModelError, match=r"is damaged|not a model"):
                alsolike.load(saved)
            (saved / name).write_bytes(whole)


def test_a_newer_format_is_refused_by_name(saved):
    (saved / "manifest.json").write_text(json.dumps({"format": "alsolike model", "format_version": 2}))
    with pytest.raises(ModelError, match=r"format version 2.*Upgrade alsolike"):
        alsolike.load(saved)


def test_a_pickle_is_never_loaded(saved):
    np.save(saved / "alsolike-arrays-1" / "ranks.npy", np.array([print], object), allow_pickle=True)
    with pytest.raises(ModelError, match="not an array"):
        alsolike.load(saved)


def test_arrays_that_pass_the_checks_keep_kernels_in_bounds(shop):
    """A forged checksum gets a wrong array as far as the layout's checks. Kernels check bounds under test."""
    random, whole, opened = np.random.default_rng(zlib.crc32(b"damage")), to_arrays(shop.parts), 0
    for name in [name for name, array in whole.items() if len(array)] * 10:
        array = whole[name].copy()
        array[random.integers(len(array))] = np.array(random.choice([-1, 0, 1, 2, 4, 5, 99])).astype(array.dtype)
        with suppress(DamageError):
            model = alsolike.Model(from_arrays(shop.parts.algorithm, whole | {name: array}))
            for number, item in enumerate("ABCDE"):
                model.recommend(user=f"u{number + 2}", item=item, rules=[rule("cat", ["tea"], 2)], explain=True)
            opened += 1
    assert 0 < opened < 10 * len(whole)
