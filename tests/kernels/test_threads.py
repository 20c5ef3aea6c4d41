from itertools import count, islice

import pytest

from alsolike import ConfigError
from alsolike.kernels.threads import in_order, thread_count


def test_work_keeps_its_order_and_runs_only_a_little_ahead(monkeypatch):
    monkeypatch.setenv("ALSOLIKE_THREADS", "3")
    tasks = count()
    assert list(islice(in_order(lambda task: task * 2, tasks), 50)) == list(range(0, 100, 2))
    assert next(tasks) <= 55


@pytest.mark.parametrize("value", ["0", "two", "-1"])
def test_a_bad_thread_count_is_named(value, monkeypatch):
    monkeypatch.setenv("ALSOLIKE_THREADS", value)
    with pytest.raises(ConfigError, match="ALSOLIKE_THREADS"):
        thread_count()
