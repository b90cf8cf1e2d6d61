from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, TypeAlias, final

from dpx.runtime import enums
from dpx.runtime._arguments import Parameter
from dpx.runtime.usm_interface import USMDescription

SYCL_VERSION: tuple[int, int, int]
PICKLE_FORMAT: int
HAS_IPC: bool
fences: dict[SyclQueue, SyclEvent]

_Backend: TypeAlias = enums.backend_type | str
_Kind: TypeAlias = enums.device_type | str
_Events: TypeAlias = SyclEvent | Iterable[SyclEvent] | None
_Range: TypeAlias = Sequence[int] | int

class SyclPlatform:
    def __new__(cls, arg: str | SyclPlatform | None = None) -> Self: ...
    name: str
    vendor: str
    version: str
    backend: enums.backend_type
    default_context: SyclContext
    def get_devices(self, device_type: _Kind = "all") -> list[SyclDevice]: ...
    def get_composite_devices(self) -> list[SyclDevice]: ...
    def describe(self, verbosity: int = 0) -> str: ...
    def print_platform_info(self, verbosity: int = 0) -> None: ...

class SyclDevice:
    def __new__(cls, arg: object = None) -> Self: ...
    backend: enums.backend_type
    device_type: enums.device_type
    global_mem_cache_type: enums.global_mem_cache_type
    sycl_platform: SyclPlatform
    parent_device: SyclDevice | None
    composite_device: SyclDevice | None
    filter_string: str
    name: str
    vendor: str
    vendor_id: int
    version: str
    driver_version: str
    backend_version: str
    is_available: bool
    address_bits: int
    max_compute_units: int
    max_clock_frequency: int
    max_work_group_size: int
    max_work_item_dims: int
    max_work_item_sizes1d: tuple[int, ...]
    max_work_item_sizes2d: tuple[int, ...]
    max_work_item_sizes3d: tuple[int, ...]
    max_work_item_sizes: tuple[int, ...]
    max_num_sub_groups: int
    sub_group_sizes: list[int]
    sub_group_independent_forward_progress: bool
    max_parameter_size: int
    max_mem_alloc_size: int
    global_mem_size: int
    global_mem_cache_size: int
    global_mem_cache_line_size: int
    local_mem_size: int
    local_mem_type: enums.local_mem_type
    mem_base_addr_align: int
    error_correction_support: bool
    half_fp_config: tuple[enums.fp_config, ...]
    single_fp_config: tuple[enums.fp_config, ...]
    double_fp_config: tuple[enums.fp_config, ...]
    atomic_memory_order_capabilities: tuple[enums.memory_order, ...]
    atomic_fence_order_capabilities: tuple[enums.memory_order, ...]
    atomic_memory_scope_capabilities: tuple[enums.memory_scope, ...]
    atomic_fence_scope_capabilities: tuple[enums.memory_scope, ...]
    partition_max_sub_devices: int
    partition_properties: tuple[enums.partition_property, ...]
    partition_type_property: enums.partition_property
    partition_affinity_domains: tuple[str, ...]
    partition_type_affinity_domain: str
    profiling_timer_resolution: int
    max_read_image_args: int
    max_write_image_args: int
    image_2d_max_width: int
    image_2d_max_height: int
    image_3d_max_width: int
    image_3d_max_height: int
    image_3d_max_depth: int
    image_max_buffer_size: int
    max_samplers: int
    preferred_vector_width_char: int
    native_vector_width_char: int
    preferred_vector_width_short: int
    native_vector_width_short: int
    preferred_vector_width_int: int
    native_vector_width_int: int
    preferred_vector_width_long: int
    native_vector_width_long: int
    preferred_vector_width_half: int
    native_vector_width_half: int
    preferred_vector_width_float: int
    native_vector_width_float: int
    preferred_vector_width_double: int
    native_vector_width_double: int
    has_aspect_cpu: bool
    has_aspect_gpu: bool
    has_aspect_accelerator: bool
    has_aspect_custom: bool
    has_aspect_emulated: bool
    has_aspect_host_debuggable: bool
    has_aspect_fp16: bool
    has_aspect_fp64: bool
    has_aspect_atomic64: bool
    has_aspect_image: bool
    has_aspect_online_compiler: bool
    has_aspect_online_linker: bool
    has_aspect_queue_profiling: bool
    has_aspect_usm_device_allocations: bool
    has_aspect_usm_host_allocations: bool
    has_aspect_usm_shared_allocations: bool
    has_aspect_usm_system_allocations: bool
    has_aspect_usm_atomic_host_allocations: bool
    has_aspect_usm_atomic_shared_allocations: bool
    has_aspect_is_component: bool
    has_aspect_is_composite: bool
    has_aspect_ext_oneapi_ipc_memory: bool
    is_cpu: bool
    is_gpu: bool
    is_accelerator: bool
    default_selector_score: int
    _intel_device_id: int
    _intel_gpu_eu_count: int
    _intel_gpu_hw_threads_per_eu: int
    _intel_gpu_eu_simd_width: int
    _intel_gpu_slices: int
    _intel_gpu_subslices_per_slice: int
    _intel_gpu_eu_count_per_subslice: int
    _intel_max_mem_bandwidth: int
    _intel_free_memory: int
    _intel_memory_clock_rate: int
    _intel_memory_bus_width: int
    def addressof_ref(self) -> int: ...
    def get_filter_string(
        self, include_backend: bool = True, include_device_type: bool = True
    ) -> str: ...
    def get_device_id(self) -> int: ...
    def print_device_info(self) -> None: ...
    def can_compile(self, language: str) -> bool: ...
    def create_sub_devices(self, *, partition: int | Sequence[int] | str) -> list[SyclDevice]: ...
    def get_unpartitioned_parent_device(self) -> SyclDevice: ...
    def component_devices(self) -> list[SyclDevice]: ...
    def can_access_peer(self, peer: SyclDevice, value: str = "access_supported") -> bool: ...
    def enable_peer_access(self, peer: SyclDevice) -> None: ...
    def disable_peer_access(self, peer: SyclDevice) -> None: ...

class SyclContext:
    def __new__(cls, arg: object = None) -> Self: ...
    device_count: int
    sycl_platform: SyclPlatform
    atomic_memory_order_capabilities: tuple[enums.memory_order, ...]
    atomic_fence_order_capabilities: tuple[enums.memory_order, ...]
    atomic_memory_scope_capabilities: tuple[enums.memory_scope, ...]
    atomic_fence_scope_capabilities: tuple[enums.memory_scope, ...]
    def get_devices(self) -> list[SyclDevice]: ...
    def addressof_ref(self) -> int: ...
    def _get_capsule(self) -> object: ...

class SyclEvent:
    def __new__(cls, arg: object = None) -> Self: ...
    backend: enums.backend_type
    execution_status: enums.event_status_type
    profiling_info_submit: int
    profiling_info_start: int
    profiling_info_end: int
    def wait(self) -> None: ...
    @staticmethod
    def wait_for(event: _Events) -> None: ...
    def get_wait_list(self) -> list[SyclEvent]: ...
    def addressof_ref(self) -> int: ...
    def _get_capsule(self) -> object: ...

class SyclKernel:
    name: str
    sycl_context: SyclContext
    sycl_device: SyclDevice
    num_args: int
    work_group_size: int
    preferred_work_group_size_multiple: int
    private_mem_size: int
    _spill_size: int
    max_num_sub_groups: int
    max_sub_group_size: int
    compile_num_sub_groups: int
    compile_sub_group_size: int
    _parameters: Sequence[Parameter] | None
    def __call__(
        self, global_size: _Range, *args: object, local_size: _Range | None = None
    ) -> None: ...
    def get_function_name(self) -> str: ...
    def get_num_args(self) -> int: ...
    def addressof_ref(self) -> int: ...

class SyclQueue:
    def __new__(cls, *args: object, property: str | int | Sequence[str | int] = ()) -> Self: ...
    sycl_context: SyclContext
    sycl_device: SyclDevice
    backend: enums.backend_type
    name: str
    driver_version: str
    is_in_order: bool
    has_enable_profiling: bool
    @staticmethod
    def from_address(address: int) -> SyclQueue: ...
    def get_sycl_context(self) -> SyclContext: ...
    def get_sycl_device(self) -> SyclDevice: ...
    def print_device_info(self) -> None: ...
    def wait(self) -> None: ...
    def submit(
        self,
        kernel: SyclKernel,
        args: Iterable[object],
        gS: _Range,
        lS: _Range | None = None,
        dEvents: _Events = None,
    ) -> SyclEvent: ...
    def submit_async(
        self,
        kernel: SyclKernel,
        args: Iterable[object],
        gS: _Range,
        lS: _Range | None = None,
        dEvents: _Events = None,
    ) -> SyclEvent: ...
    def submit_barrier(self, dependent_events: _Events = None) -> SyclEvent: ...
    def memcpy(self, dest: object, src: object, count: int) -> None: ...
    def memcpy_async(
        self, dest: object, src: object, count: int, dEvents: _Events = None
    ) -> SyclEvent: ...
    def copy(self, dest: object, src: object, count: int, dtype: str = "u1") -> None: ...
    def copy_async(
        self, dest: object, src: object, count: int, dEvents: _Events = None, dtype: str = "u1"
    ) -> SyclEvent: ...
    def memset(self, mem: object, val: int, count: int = 0) -> None: ...
    def memset_async(
        self, mem: object, val: int, count: int = 0, dEvents: _Events = None
    ) -> SyclEvent: ...
    def prefetch(self, mem: object, count: int = 0) -> None: ...
    def mem_advise(self, mem: object, count: int, advice: int) -> None: ...
    def addressof_ref(self) -> int: ...
    def _get_capsule(self) -> object: ...
    def _submit_keep_args_alive(self, args: object, dEvents: _Events) -> SyclEvent: ...

class Allocation: ...
class USMView: ...

@final
class DriverCall:
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

def as_device(obj: object) -> SyclDevice | None: ...
def as_context(obj: object) -> SyclContext | None: ...
def as_queue(obj: object) -> SyclQueue | None: ...
def as_event(obj: object) -> SyclEvent | None: ...
def get_platforms() -> list[SyclPlatform]: ...
def is_forked() -> bool: ...
def lsplatform(verbosity: int = 0) -> None: ...
def get_devices(backend: _Backend = "all", device_type: _Kind = "all") -> list[SyclDevice]: ...
def get_num_devices(backend: _Backend = "all", device_type: _Kind = "all") -> int: ...
def get_composite_devices() -> list[SyclDevice]: ...
def has_cpu_devices() -> bool: ...
def has_gpu_devices() -> bool: ...
def has_accelerator_devices() -> bool: ...
def select_default_device() -> SyclDevice: ...
def select_cpu_device() -> SyclDevice: ...
def select_gpu_device() -> SyclDevice: ...
def select_accelerator_device() -> SyclDevice: ...
def select_device_with_aspects(
    required_aspects: str | Sequence[str], excluded_aspects: str | Sequence[str] | None = None
) -> SyclDevice: ...
def get_device_cached_queue(key: object = None) -> SyclQueue: ...
def set_default_device(device: SyclDevice | None) -> None: ...
def set_kernel_caller(caller: Callable[..., None]) -> None: ...
def set_profiler(recorder: object) -> None: ...
def get_profiler() -> Any: ...
def span(kind: str, name: str, *details: object) -> AbstractContextManager[None]: ...
def timestamp(queue: SyclQueue, timed: SyclQueue, depends: _Events) -> SyclEvent: ...
def wait_for_fences() -> None: ...
def export_ipc(view: USMView) -> bytes: ...
def open_ipc(handle: bytes, nbytes: int, queue: SyclQueue) -> USMView: ...
def check_format(version: object) -> None: ...
def queue_of_syclobj(syclobj: Any, address: int) -> SyclQueue: ...
def view_of_layout(obj: object, layout: USMDescription, queue: SyclQueue) -> USMView: ...
