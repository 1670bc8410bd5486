"""`python -m jaxmarl_coop` is the `jaxmarl-coop` command."""

import sys

from .cli import main

sys.exit(main())
