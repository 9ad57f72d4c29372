import sys

from tooldrill.harness.cli import main

sys.exit(main())
