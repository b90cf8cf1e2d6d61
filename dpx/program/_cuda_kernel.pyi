from collections.abc import Sequence

from dpx.runtime._arguments import Parameter
from dpx.runtime._core import SyclContext, SyclDevice, SyclEvent, SyclKernel, SyclQueue

def ordinal(device: SyclDevice) -> int: ...
def submit_event_command(queue: SyclQueue, cuda_event: int, record: bool) -> SyclEvent: ...

class CudaKernel(SyclKernel):
    @staticmethod
    def _make(
        context: SyclContext,
        device: SyclDevice,
        name: str,
        function: int,
        layout: Sequence[tuple[int, int]],
        parameters: Sequence[Parameter],
        limits: tuple[int, int, int],
    ) -> CudaKernel: ...
