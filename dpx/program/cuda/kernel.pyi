from collections.abc import Sequence

from dpx.runtime import Parameter, SyclContext, SyclDevice, SyclEvent, SyclKernel, SyclQueue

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
