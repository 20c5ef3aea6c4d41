"""Running serial kernels on a pool of threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

from alsolike.errors import ConfigError, shown

SMALLEST_SHARE = 1 << 14  # rows that are worth handing to another thread


def thread_count() -> int:
    """`ALSOLIKE_THREADS`, or the number of processors that this process may use."""
    if not (asked := os.environ.get("ALSOLIKE_THREADS")):
        return os.process_cpu_count() or 1
    if not asked.isdecimal() or int(asked) < 1:
        raise ConfigError(f"ALSOLIKE_THREADS is {shown(asked)}. Set it to a whole number from 1 up, or unset it.")
    return int(asked)


def in_order[Task, Result](work: Callable[[Task], Result], tasks: Iterable[Task], ahead: int = 1) -> Iterator[Result]:
    """Yield `work(task)` for each task, working only a few tasks `ahead` so that memory stays bounded."""
    threads = thread_count()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="alsolike")
    waiting: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(work, task))
            if len(waiting) > threads + ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel[Task, Result](work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`work(task)` for every task."""
    tasks = list(tasks)
    return list(in_order(work, tasks) if len(tasks) > 1 else map(work, tasks))


def shares(size: int, most: int | None = None) -> list[slice]:
    """Cut `range(size)` into equal parts: one for each thread, or fewer."""
    parts = max(1, min(thread_count(), size // SMALLEST_SHARE, size if most is None else most))
    return [slice(start, end) for start, end in pairwise(size * part // parts for part in range(parts + 1))]


def steps(size: int, step: int) -> Iterator[slice]:
    """Cut `range(size)` into parts of at most `step`."""
    return (slice(start, min(start + step, size)) for start in range(0, size, step))
