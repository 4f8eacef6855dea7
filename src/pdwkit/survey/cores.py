"""Jobs on this machine. Importing this loads no numerical library, as each worker does so."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from pdwkit.files import tidy_on_sigterm
from pdwkit.heap import collect_seldom
from pdwkit.survey.jobs import Finding, Job, failure, run_job

# A worker takes about a second to start, which is the time for about this much work.
_BYTES_WORTH_A_WORKER = 16 << 20
_BYTES_A_JOB = 2 << 20
_THREAD_LIMITS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def on_cores(jobs: Sequence[Job], workers: int | None) -> Iterator[Finding]:
    """Yield each job's finding as it comes. By default there is a worker for each core."""
    cores = os.process_cpu_count() or 1
    sizes = {job.path: _size(job) for job in jobs}
    worth = sum(size + _BYTES_A_JOB for size in sizes.values()) // _BYTES_WORTH_A_WORKER
    workers = min(workers or min(cores, worth), len(jobs))
    if workers <= 1:
        yield from map(run_job, jobs)
        return

    # The largest go first, so that the workers end together.
    waiting = deque(sorted(jobs, key=lambda job: -sizes[job.path]))
    threads = max(cores // workers, 1)
    # A pool for each worker: when one dies, its job is known, and the others go on.
    idle = [_pool(threads) for _ in range(workers)]
    running: dict[Future[Finding], tuple[Job, ProcessPoolExecutor]] = {}
    tried_before = set()
    try:
        while waiting or running:
            while waiting and idle:
                job, pool = waiting.popleft(), idle.pop()
                running[_submitted(pool, job)] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(pool)
                    yield future.result()
                    continue
                pool.shutdown()
                idle.append(_pool(threads))
                if job.path in tried_before:
                    yield failure(job, "its worker died twice. If memory ran out, use --workers 1.")
                else:
                    tried_before.add(job.path)
                    waiting.append(job)
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.terminate_workers()


def _size(job: Job) -> int:
    with suppress(OSError):
        return job.path.stat().st_size
    return 0


def _pool(threads: int) -> ProcessPoolExecutor:
    # polars deadlocks in a forked process.
    context = multiprocessing.get_context("spawn")
    level = logging.getLogger("pdwkit").getEffectiveLevel()
    return ProcessPoolExecutor(1, context, initializer=_prepare, initargs=(threads, level))


def _submitted(pool: ProcessPoolExecutor, job: Job) -> Future[Finding]:
    try:
        return pool.submit(_on_worker, job)
    except BrokenProcessPool as error:
        future: Future[Finding] = Future()
        future.set_exception(error)
        return future


def _on_worker(job: Job) -> Finding:
    with tidy_on_sigterm():
        return run_job(job)


def _prepare(threads: int, level: int) -> None:
    """Share the cores fairly, leave Ctrl-C to the parent, and end when that does."""
    for name in _THREAD_LIMITS:
        os.environ.setdefault(name, str(threads))
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    log = logging.getLogger("pdwkit")
    log.setLevel(level)
    log.addHandler(logging.StreamHandler())
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
