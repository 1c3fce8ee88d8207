"""`python -m spa_nmt` is the `spa` command."""

import sys

from spa_nmt.cli.main import main

sys.exit(main())
