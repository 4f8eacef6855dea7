"""Run every suite, or the named ones."""

import importlib
import pkgutil
from pathlib import Path

import cyclopts

from benchmarks import suites


def main(*names: str, data: Path | None = None, quick: bool = False) -> None:
    """Time and score pdwkit beside its peers.

    Args:
        names: The suites to run, which are the modules in benchmarks/suites. Default: all.
        data: A folder of reference captures. Without it, only simulated inputs are used.
        quick: Use small inputs.
    """
    for name in names or [module.name for module in pkgutil.iter_modules(suites.__path__)]:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"{suites.__name__}.{name}").run(data, quick)


cyclopts.run(main)
