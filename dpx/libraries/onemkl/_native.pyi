from collections.abc import Sequence

from dpx.compiler.ir import DType
from dpx.libraries.transforms import Batch
from dpx.runtime import SyclEvent, SyclQueue

def scratchpad_size(routine: str, dtype: DType, queue: SyclQueue, sizes: Sequence[int]) -> int: ...
def submit(routine: str, dtype: DType, queue: SyclQueue, arguments: Sequence[int]) -> SyclEvent: ...
def gemm(
    is_half: bool,
    queue: SyclQueue,
    numbers: Sequence[int],
    matrices: Sequence[int],
    after: SyclEvent,
) -> SyclEvent: ...

class FourierPlan:
    def __init__(self, queue: SyclQueue, batch: Batch) -> None: ...
    def submit(self, source: int, destination: int, after: SyclEvent) -> SyclEvent: ...
