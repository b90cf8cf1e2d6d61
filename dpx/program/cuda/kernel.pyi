from collections.abc import Sequence

from dpx.runtime import Parameter, SyclContext, SyclDevice, SyclEvent, SyclKernel, SyclQueue

LEGACY_STREAM: int

def ordinal(device: SyclDevice) -> int: ...
def make_stream_wait(
    stream: int, queue: SyclQueue, events: Sequence[SyclEvent] | None = None
) -> None: ...
def event_after(stream: int | None, queue: SyclQueue) -> SyclEvent: ...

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
