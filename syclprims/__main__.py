"""`python -m syclprims`."""

import sys

from syclprims._tools.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
