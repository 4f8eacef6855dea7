"""Work that runs ahead on another core."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain


def ahead[T](items: Iterator[T], most: int) -> Iterator[T]:
    """Yield the items one by one, while a thread makes up to `most` more."""
    return chain.from_iterable(all_ready(items, most))


def all_ready[T](items: Iterator[T], most: int) -> Iterator[list[T]]:
    """Yield all items that are ready, one at least, while a thread makes up to `most` more.

    No item may be None. An error is raised in its turn.

    >>> [item for ready in all_ready(iter("abc"), 2) for item in ready]
    ['a', 'b', 'c']
    """
    thread, coming = ThreadPoolExecutor(1), deque[Future[T | None]]()
    try:
        ready: list[T] = []
        while True:
            coming.extend(thread.submit(next, items, None) for _ in range(most - len(coming)))
            if ready:
                yield ready
            if (item := coming.popleft().result()) is None:
                return
            ready = [item]
            while coming and coming[0].done() and not coming[0].exception():
                if (item := coming[0].result()) is None:
                    break
                ready.append(item)
                coming.popleft()
    finally:
        thread.shutdown(cancel_futures=True)
