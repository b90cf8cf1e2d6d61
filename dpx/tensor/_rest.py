"""The families that `dpx.tensor` loads when one of their names is first used."""

# ruff: noqa: F403
from dpx.tensor._comparison import *
from dpx.tensor._distributions import *
from dpx.tensor._einsum import *
