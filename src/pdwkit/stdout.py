"""Standard output, once it has failed."""

import os
import sys


def drop_stdout() -> None:
    """Send the rest to the null device, so that no later write fails, nor the flush on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
