"""Jobs on a Dask cluster, whose workers see the captures and the results at the same paths."""

import logging
from collections.abc import Iterator, Sequence

from pdwkit.errors import PdwkitError
from pdwkit.extras import needing
from pdwkit.heap import reuse_freed_arrays
from pdwkit.io.messages import cause_of, printable
from pdwkit.survey.jobs import Finding, Job, failure, run_job

_CONNECT_S = 10


def on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Finding]:
    """Yield each job's finding as it comes. Dask gives a lost worker's jobs to another."""
    with needing("cluster"):
        from distributed import Client, as_completed

    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PdwkitError(
            f"{printable(address)}: no Dask scheduler answers ({cause_of(error)}). "
            "Check the address that `dask scheduler` printed."
        ) from error
    with client:
        if not client.nthreads():
            logging.getLogger("pdwkit").info("Waiting for a `dask worker` to join the scheduler.")
        futures = client.map(_on_worker, jobs, pure=False)
        job_of = {future.key: job for future, job in zip(futures, jobs, strict=True)}
        # Results are fetched as they come, so that a lost worker takes none with it.
        for future in as_completed(futures, loop=client.loop):
            try:
                finding = future.result()
            except Exception as error:  # a job that kills its workers, or a scheduler that is gone
                cause = f"{type(error).__name__}: {cause_of(error)}"
                finding = failure(job_of[future.key], f"the cluster failed ({cause}). Run again.")
            future.release()
            yield finding


def _on_worker(job: Job) -> Finding:
    reuse_freed_arrays()
    return run_job(job)
