"""OpenCL C, for Intel's CPU and GPU devices."""

from typing import ClassVar

from dpx.compiler import ir
from dpx.compiler.ir import DType, Expr
from dpx.compiler.render.base import ATOM, UNARY, Renderer, Text
from dpx.compiler.target import Target

_ATOMICS = {"exchange": "xchg", "cas": "cmpxchg"}

_ATOMIC_FLOAT_ADD = """\
static inline {real} {name}(volatile {space}{real}* address, {real} value)
{{
    {bits} seen = as_{bits}(*address), expected;
    do {{
        expected = seen;
        seen = {cas}(
            (volatile {space}{bits}*)address, expected, as_{bits}(as_{real}(expected) + value));
    }} while (seen != expected);
    return as_{real}(seen);
}}"""

# OpenCL's own `prefetch` is a call, and SPIR-V has no word for the instruction.
_PREFETCH = """\
#ifdef cl_intel_vec_len_hint  // only Intel's compiler for CPUs
#define PREFETCH(address) __builtin_prefetch((void*)(size_t)(address), 0, 2)
#else
#define PREFETCH(address)
#endif"""

_VARY = """\
// Intel's compiler for CPUs must not think x alike in all work-items.
#if defined(cl_intel_vec_len_hint) || defined(DPX_SPIRV_FOR_CPU)
#define VARY(x, other) x = get_sub_group_local_id() == 64 ? (other) : x
#else
#define VARY(x, other)
#endif"""

_MATCH_BYTE = """\
static inline uint match_byte(uint x)
{
    uint peers = ~0U >> (32 - get_max_sub_group_size());
    for (int bit = 0; bit < 8; ++bit) {
        const uint own = x >> bit & 1;
        peers &= sub_group_reduce_add(own << get_sub_group_local_id()) ^ (own - 1);
    }
    return peers;
}"""

# No such device has the instruction. This lets the kernels of NVIDIA's shape be tested on a CPU.
_MULTIPLY_FRAGMENTS = """\
static inline double4 multiply_fragments(double a0, double a1, double b, double4 c)
{
    const uint row = get_sub_group_local_id() & 28, column = get_sub_group_local_id() % 4 * 8;
    for (uint k = 0; k < 4; ++k) {
        const double2 x = {
            intel_sub_group_shuffle(a0, row + k), intel_sub_group_shuffle(a1, row + k)};
        const double2 y = {
            intel_sub_group_shuffle(b, column + k), intel_sub_group_shuffle(b, column + 4 + k)};
        c = fma(x.xxyy, y.xyxy, c);
    }
    return c;
}"""


class OpenCLRenderer(Renderer):
    """Renders OpenCL C 1.2 with Intel's sub-group extensions."""

    SPACES: ClassVar = {"global": "global ", "local": "local ", "private": "private "}
    LOCAL_ARRAY = "local __attribute__((aligned(16))) "
    FUNCTION = "static inline"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.require(f"#pragma OPENCL FP_CONTRACT {'ON' if target.fast_math else 'OFF'}")

    def _extension(self, name: str) -> None:
        self.require(f"#pragma OPENCL EXTENSION {name} : enable")

    def kernel_head(self, kernel: ir.Kernel) -> str:
        head = ""
        if kernel.group_size:
            head += f"__attribute__((reqd_work_group_size{kernel.group_size}))\n"
        if kernel.sub_group_size:
            head += f"__attribute__((intel_reqd_sub_group_size({kernel.sub_group_size})))\n"
        if not kernel.wants_lanes and self.target.shape == "cpu":
            head += "__attribute__((vec_type_hint(float4)))\n"  # which says it has vectors already
        return f"{head}kernel void {kernel.name}"

    def statement_barrier(self, global_memory: bool) -> str:
        return f"barrier(CLK_LOCAL_MEM_FENCE{' | CLK_GLOBAL_MEM_FENCE' * global_memory});"

    def statement_prefetch(self, address: Expr) -> str:
        self.require(_PREFETCH)
        return f"PREFETCH({self(address)});"

    def statement_vary(self, variable: Expr, other: Expr) -> str:
        self.require(_VARY)
        return f"VARY({variable.detail}, {self(other)});"

    def half_to_float(self, bits: str) -> str:
        if self.target.fp16:
            self._extension("cl_khr_fp16")
            body = "return as_half(bits);"
        else:
            body = "return vload_half(0, (private const half*)&bits);"
        self.require(f"static inline float half_to_float(ushort bits) {{ {body} }}")
        return f"half_to_float({bits})"

    def to_half(self, value: str, source: DType) -> str:
        name = self.type(source)
        if self.target.fp16 and source == ir.float32:
            self._extension("cl_khr_fp16")
            body = "return as_ushort((half)x);"
        else:
            body = "ushort bits; vstore_half_rte(x, 0, (private half*)&bits); return bits;"
        self.require(f"static inline ushort {name}_to_half({name} x) {{ {body} }}")
        return f"{name}_to_half({value})"

    def reinterpret(self, source: Expr, result: Expr) -> str:
        return self.apply(f"as_{self.type_of(result)}", source)

    def vector_type(self, element: str, lanes: int) -> str:
        return f"{element}{lanes}"

    def load_vector(self, address: Expr, lanes: int) -> str:
        return f"vload{lanes}(0, {self(address)})"

    def store_vector(self, address: Expr, value: Expr) -> str:
        return f"vstore{value.lanes}({self(value)}, 0, {self(address)});"

    def expr_vector(self, value: Expr) -> Text:
        lanes = (ir.cast(x, ir.uint8) if x.dtype.kind == "b" else x for x in value.args)
        return self.apply(f"({self.type_of(value)})", *lanes), UNARY

    def expr_lane(self, value: Expr) -> str:
        text = f"{self(value.args[0], ATOM)}.s{value.detail:x}"
        return f"({text} != 0)" if value.dtype.kind == "b" else text

    def expr_cast(self, value: Expr) -> Text | str:
        if value.lanes > 1:
            return self.apply(f"convert_{self.type_of(value)}", *value.args)
        return super().expr_cast(value)

    def expr_id(self, value: Expr) -> Text:
        name, axis = value.detail
        return f"({self.type_of(value)})get_{name}({axis})", UNARY

    def expr_call(self, value: Expr) -> str:
        return self.apply(value.detail, *value.args)

    def expr_lane_id(self, value: Expr) -> Text:
        return "(int)get_sub_group_local_id()", UNARY

    def expr_shuffle(self, value: Expr) -> str:
        return self.apply("intel_sub_group_shuffle", *value.args)

    def expr_ballot(self, value: Expr) -> str:
        vote = self(ir.cast(value.args[0], ir.uint32))
        return f"sub_group_reduce_add({vote} << get_sub_group_local_id())"

    def expr_match_byte(self, value: Expr) -> str:
        self.require(_MATCH_BYTE)
        return self.apply("match_byte", *value.args)

    def expr_fragments(self, value: Expr) -> str:
        self.require(_MULTIPLY_FRAGMENTS)
        return self.apply("multiply_fragments", *value.args)

    def expr_atomic(self, value: Expr) -> Text | str:
        if value.detail == "load":
            return self.atomic_load(*value.args)
        prefix = "atomic_"
        if value.dtype.itemsize == 8:
            prefix = "atom_"
            self._extension("cl_khr_int64_base_atomics")
            self._extension("cl_khr_int64_extended_atomics")
        if value.dtype.kind != "f":
            return self.apply(prefix + _ATOMICS.get(value.detail, value.detail), *value.args)
        pointer, real = value.args[0].pointer, self.type_of(value)
        assert pointer is not None
        name = f"atomic_add_{pointer.space}_{real}"
        self.require(
            _ATOMIC_FLOAT_ADD.format(
                name=name,
                real=real,
                bits=self.type(ir.unsigned_of(value.dtype)),
                space=self.SPACES[pointer.space],
                cas=prefix + "cmpxchg",
            )
        )
        return self.apply(name, *value.args)
