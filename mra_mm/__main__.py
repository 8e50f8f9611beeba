import sys

from mra_mm.cli import main

sys.exit(main())
