#!/usr/bin/env python
"""The same as `mra-mm test`. It also runs from a checkout that is not installed."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from mra_mm.cli import main

    sys.argv.insert(1, "test")
    sys.exit(main())
