"""`python -m pdwkit`."""

import sys

from pdwkit.cli import main

if __name__ == "__main__":
    sys.exit(main())
