"""What a kernel generator may know about a device, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from dpx.compiler.tuning import Tuning, default_tuning


@dataclass(frozen=True)
class Target:
    """The dialect, shape and limits that kernels are generated for.

    Attributes
    ----------
    name
        One of "cpu", "intel-gpu", "intel-gpu-no-fp64" and "cuda". No generator looks at it.
    dialect
        The language that kernels are rendered in.
    shape
        "cpu" gives each work-item or sub-group a long run of memory; "gpu" spreads
        neighbouring elements over the items of a work-group.
    fp64, fp16
        Whether the device computes in these types. float16 arrays work without `fp16`.
    max_group_size, max_groups
        The most items in a work-group, and the most work-groups along x, y and z.
    sub_group_size
        The size that a kernel gets when it asks for sub-groups.
    local_memory
        Bytes of local memory that one work-group may declare.
    vector_bytes
        The width of a SIMD register (CPU) or of one item's widest load (GPU).
    compute_units
        Cores or multiprocessors. It sizes launches and never changes a kernel's text.
    fast_math
        Whether floating-point operations may be contracted and approximated.
    host_atomics
        Whether atomics work on host USM.
    register_bytes
        How much one work-item of a GPU can hold in registers.
    local_atomics64
        Whether 64-bit atomics on local memory are native; some of Intel's GPUs emulate them.
    groups_keep_running
        Whether a work-group that has started goes on while another waits for it. No result depends
        on it, only whether waiting is worth a try.
    narrowest_sub_group
        The sub-group size that leaves each item the most registers, on a GPU that has several.
    fp64_matrix_units
        Whether a sub-group of 32 multiplies small float64 matrices in one instruction.
    tuned
        Numbers to use in place of the default `tuning`. That record is not public.
    """

    name: str
    dialect: Literal["opencl", "cuda"] = "opencl"
    shape: Literal["cpu", "gpu"] = "gpu"
    fp64: bool = True
    fp16: bool = True
    max_group_size: int = 256
    max_groups: tuple[int, int, int] = (2**31 - 1, 65535, 65535)
    sub_group_size: int = 16
    local_memory: int = 48 * 1024
    vector_bytes: int = 16
    compute_units: int = 64
    fast_math: bool = False
    host_atomics: bool = True
    register_bytes: int = 256
    local_atomics64: bool = False
    groups_keep_running: bool = False
    narrowest_sub_group: int | None = None
    tuned: Tuning | None = field(default=None, repr=False)
    fp64_matrix_units: bool = False

    @cached_property
    def tuning(self) -> Tuning:
        """The numbers that the generators use: `tuned`, or those that suit the properties."""
        properties = self.shape, self.dialect, self.vector_bytes, self.register_bytes
        return self.tuned or default_tuning(*properties)

    @property
    def group_size(self) -> int:
        """The size of a work-group, for a kernel with no reason to prefer another."""
        return min(self.tuning.group_size, self.max_group_size)


TARGETS = {
    target.name: target
    for target in (
        Target(
            "cpu",
            shape="cpu",
            max_group_size=8192,
            max_groups=(2**31 - 1,) * 3,
            local_memory=32 * 1024,
            vector_bytes=32,
            compute_units=4,
        ),
        Target("intel-gpu", host_atomics=False),
        Target("intel-gpu-no-fp64", fp64=False, host_atomics=False),
        Target(
            "cuda",
            dialect="cuda",
            max_group_size=1024,
            sub_group_size=32,
            compute_units=132,
            register_bytes=1020,
            local_atomics64=True,
            groups_keep_running=True,
            fp64_matrix_units=True,
        ),
    )
}


def as_target(target: "Target | str") -> Target:
    """Return the target itself, or the typical target of that name."""
    if isinstance(target, Target):
        return target
    if target not in TARGETS:
        raise ValueError(f"unknown target {target!r}; expected one of {', '.join(TARGETS)}")
    return TARGETS[target]
