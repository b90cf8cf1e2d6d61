"""CUDA C++ that NVRTC compiles without any header."""

import math
from typing import ClassVar

from dpx.compiler import ir
from dpx.compiler.ir import DType, Expr
from dpx.compiler.render.base import ATOM, UNARY, Renderer, Text, code
from dpx.compiler.target import Target

_TYPEDEFS = """\
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;"""

_VECTOR = """\
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) vec { T lane[N]; };"""

_HALF_TO_FLOAT = """\
__device__ inline float half_to_float(ushort bits)
{
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}"""

_TO_HALF = """\
__device__ inline ushort {name}_to_half({name} x)
{{
    ushort bits;
    asm("cvt.rn.f16.{tag} %0, %1;" : "=h"(bits) : "{name[0]}"(x));
    return bits;
}}"""

# CUDA's own may be a unit too large, which beside the largest double is infinity.
_HYPOT = """\
__device__ inline double hypot_f64(double a, double b)
{
    const double x = fabs(a), y = fabs(b);
    return y < x * 0x1p-27 ? x : x < y * 0x1p-27 ? y : hypot(x, y);
}"""

# A comparison and a select would take predicate registers, which masked loads need too.
_EXTREME_OR_NAN = """\
__device__ inline float {name}_or_nan(float a, float b)
{{
#if __CUDA_ARCH__ >= 800
    asm("{name}.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a != a || b != b ? a + b : f{name}f(a, b);
#endif
}}"""

# The match instruction takes a turn for each distinct value, and C++ compiles to twice this code.
_MATCH_BYTE = """\
__device__ inline uint match_byte(uint x)
{
    uint peers = ~0U, alike;
#pragma unroll
    for (int bit = 0; bit < 8; ++bit) {
        asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
                     "vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }"
                     : "=r"(alike) : "r"(x), "r"(1 << bit));
        peers &= alike;
    }
    return peers;
}"""

_MULTIPLY_FRAGMENTS = """\
__device__ inline vec<double, 4> multiply_fragments(
    double a0, double a1, double b, vec<double, 4> c)
{
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
        : "+d"(c.lane[0]), "+d"(c.lane[1]), "+d"(c.lane[2]), "+d"(c.lane[3])
        : "d"(a0), "d"(a1), "d"(b));
#else
    for (int k = 0; k < 4; k += 2)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
                     : "+d"(c.lane[k]), "+d"(c.lane[k + 1]) : "d"(k ? a1 : a0), "d"(b));
#endif
    return c;
}"""

_IDS = {
    "local_id": "threadIdx",
    "local_size": "blockDim",
    "group_id": "blockIdx",
    "num_groups": "gridDim",
}
_INTEGER_FUNCTIONS = {
    "clz": {"i4": "__clz", "u4": "__clz", "i8": "__clzll", "u8": "__clzll"},
    "popcount": {"i4": "__popc", "u4": "__popc", "i8": "__popcll", "u8": "__popcll"},
    "mul_hi": {"i4": "__mulhi", "u4": "__umulhi", "i8": "__mul64hi", "u8": "__umul64hi"},
}
_BITCASTS = {
    "f4": "__float_as_uint",
    "f8": "__double_as_longlong",
    "i4": "__int_as_float",
    "u4": "__uint_as_float",
    "i8": "__longlong_as_double",
    "u8": "__longlong_as_double",
}
_ATOMICS = {"exchange": "Exch", "cas": "CAS"}


class CUDARenderer(Renderer):
    """Renders CUDA C++. Vectors serve for wide loads and stores, and have no arithmetic."""

    SPACES: ClassVar = {"global": "", "local": "", "private": ""}
    LOCAL_ARRAY = "__shared__ __align__(16) "
    FUNCTION = "__device__ inline"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.require(f"#pragma STDC FP_CONTRACT {'ON' if target.fast_math else 'OFF'}")
        self.require(_TYPEDEFS)

    def kernel_head(self, kernel: ir.Kernel) -> str:
        size = kernel.group_size
        bounds = f"__launch_bounds__({math.prod(size)}) " if size else ""
        return f'extern "C" __global__ void {bounds}{kernel.name}'

    def statement_barrier(self, global_memory: bool) -> str:
        return "__syncthreads();"

    def non_finite(self, word: str) -> str:
        bits = "0x7fc00000" if word == "NAN" else "0x7f800000"
        self.require(f"#define {word} __int_as_float({bits})")
        return word

    def half_to_float(self, bits: str) -> str:
        self.require(_HALF_TO_FLOAT)
        return f"half_to_float({bits})"

    def to_half(self, value: str, source: DType) -> str:
        name = self.type(source)
        self.require(_TO_HALF.format(name=name, tag=ir.tag(source)))
        return f"{name}_to_half({value})"

    def reinterpret(self, source: Expr, result: Expr) -> Text:
        return f"({self.type_of(result)}){self.apply(_BITCASTS[code(source.dtype)], source)}", UNARY

    def vector_type(self, element: str, lanes: int) -> str:
        self.require(_VECTOR)
        return f"vec<{element}, {lanes}>"

    def load_vector(self, address: Expr, lanes: int) -> str:
        return f"*(const {self.type(address.dtype, lanes)}*){self(address, UNARY)}"

    def store_vector(self, address: Expr, value: Expr) -> str:
        return f"*({self.type_of(value)}*){self(address, UNARY)} = {self(value)};"

    def expr_vector(self, value: Expr) -> str:
        lanes = value.args * (value.lanes // len(value.args))
        return f"{self.type_of(value)}{{{{{', '.join(map(self, lanes))}}}}}"

    def expr_lane(self, value: Expr) -> str:
        text = f"{self(value.args[0], ATOM)}.lane[{value.detail}]"
        return f"({text} != 0)" if value.dtype.kind == "b" else text

    def expr_id(self, value: Expr) -> Text | str:
        name, axis = value.detail[0], "xyz"[value.detail[1]]
        to = f"({self.type_of(value)})"
        if name == "global_id":
            return f"({to}blockIdx.{axis} * {to}blockDim.{axis} + {to}threadIdx.{axis})"
        return f"{to}{_IDS[name]}.{axis}", UNARY

    def expr_call(self, value: Expr) -> Text | str:
        name, operand = value.detail, value.args[0].dtype
        if name in _INTEGER_FUNCTIONS:
            text = self.apply(_INTEGER_FUNCTIONS[name][code(operand)], *value.args)
            return f"({self.type_of(value)}){text}", UNARY
        if (name, operand) == ("hypot", ir.float64):
            self.require(_HYPOT)
            name = "hypot_f64"
        if name in ("max_or_nan", "min_or_nan"):
            self.require(_EXTREME_OR_NAN.format(name=name[:3]))
            return self.apply(name, *value.args)
        single = operand == ir.float32 and value.dtype.kind != "b"
        return self.apply(name + "f" * single, *value.args)

    def expr_lane_id(self, value: Expr) -> Text:
        return "(int)(threadIdx.x % 32)", UNARY

    def expr_shuffle(self, value: Expr) -> str:
        return f"__shfl_sync(0xffffffff, {', '.join(map(self, value.args))})"

    def expr_ballot(self, value: Expr) -> str:
        return f"__ballot_sync(0xffffffff, {self(value.args[0])})"

    def expr_match_byte(self, value: Expr) -> str:
        self.require(_MATCH_BYTE)
        return self.apply("match_byte", *value.args)

    def expr_fragments(self, value: Expr) -> str:
        self.require(_VECTOR)
        self.require(_MULTIPLY_FRAGMENTS)
        return self.apply("multiply_fragments", *value.args)

    def expr_atomic(self, value: Expr) -> Text | str:
        if value.detail == "load":
            return self.atomic_load(*value.args)
        name = "atomic" + _ATOMICS.get(value.detail, value.detail.capitalize())
        # CUDA spells its 64-bit atomics with long long, which is not long to C++.
        wide = {"i8": "long long", "u8": "unsigned long long"}.get(code(value.dtype))
        if wide is None:
            return self.apply(name, *value.args)
        address, *operands = (self(x, UNARY) for x in value.args)
        return f"{name}(({wide}*){address}, {', '.join(f'({wide}){x}' for x in operands)})"
