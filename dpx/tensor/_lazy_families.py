"""The families that `dpx.tensor` loads when one of their names is first used."""

# ruff: noqa: F403
from dpx.tensor._arranging import *
from dpx.tensor._comparison import *
from dpx.tensor._covariance import *
from dpx.tensor._custom_reduction import *
from dpx.tensor._editing import *
from dpx.tensor._einsum import *
from dpx.tensor._files import *
from dpx.tensor._grids import *
from dpx.tensor._histograms import *
from dpx.tensor._names import *
from dpx.tensor._padding import *
from dpx.tensor._polynomials import *
from dpx.tensor._quantiles import *
from dpx.tensor._set_operations import *
from dpx.tensor._sets import *
from dpx.tensor._signals import *
