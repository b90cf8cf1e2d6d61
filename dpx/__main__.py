"""Runs `python -m dpx`."""

import sys

from dpx.cli import main

sys.exit(main())
