"""SPIR-V: specialization constants, exporting it, and its place in the disk cache."""

import numpy as np
import pytest

import dpx
from dpx.program import SpecializationConstant, create_kernel_bundle_from_spirv
from dpx.program.utils import parse_spirv_specializations

pytestmark = pytest.mark.skipif(
    not dpx.SyclDevice().can_compile("spirv"), reason="NVIDIA's driver does not take SPIR-V"
)


def module_with_constants():
    """`put(global float *out) { *out = wanted ? scale * count : 0; }`, with three constants."""
    put, void, flag, long, real, pointer, signature, out, label = range(1, 10)
    wanted, count, scale, zero, converted, product, chosen, bound = range(10, 18)
    instructions = [
        *[(17, capability) for capability in (4, 6, 11)],  # Addresses, Kernel and Int64
        (14, 2, 2),  # MemoryModel Physical64 OpenCL
        (15, 6, put, int.from_bytes(b"put\0", "little")),  # EntryPoint Kernel
        (5, count, ord("n")),  # Name
        *[(71, x, 1, spec_id) for x, spec_id in [(scale, 9), (count, 4), (wanted, 0)]],  # SpecId
        *[(19, void), (20, flag), (21, long, 64, 0), (22, real, 32), (32, pointer, 5, real)],
        (33, signature, void, pointer),
        *[(48, flag, wanted), (50, long, count, 3, 0), (50, real, scale, 0x3F000000)],
        (43, real, zero, 0),
        *[(54, void, put, 0, signature), (55, pointer, out), (248, label)],
        (111, real, converted, count),  # ConvertSToF
        (133, real, product, scale, converted),  # FMul
        (169, real, chosen, wanted, product, zero),  # Select
        *[(62, out, chosen), (253,), (56,)],  # Store, Return and FunctionEnd
    ]
    words = [0x07230203, 0x10000, 0, bound, 0]
    for opcode, *operands in instructions:
        words += [(len(operands) + 1) << 16 | opcode, *operands]
    return np.array(words, "<u4").tobytes()


MODULE = module_with_constants()


def result(program):
    program.get_sycl_kernel("put")(1, out := np.full(1, np.nan, np.float32))
    return out[0]


def test_a_module_lists_its_constants():
    found = parse_spirv_specializations(MODULE)
    assert [(x.spec_id, x.dtype, x.default_value) for x in found] == [
        (0, "?", True),
        (4, "u8", 3),
        (9, "f4", 0.5),
    ]
    assert found[1].name == "n"
    with pytest.raises(ValueError, match="not a valid SPIR-V"):
        parse_spirv_specializations(MODULE[:7])


@pytest.mark.parametrize(
    ("constants", "expected"),
    [
        ([], 1.5),
        ([(4, -(2**40))], -(2.0**39)),
        ([(9, "f4", 2), (4, np.int64(5).tobytes())], 10),
        ([(9, np.array(4, ">f4"))], 12),
        ([(0, False)], 0),
    ],
)
def test_constants_take_values_and_keep_them_when_exported(queue, constants, expected):
    given = [SpecializationConstant(*constant) for constant in constants]
    program = create_kernel_bundle_from_spirv(queue, MODULE, specializations=given)
    assert result(program) == expected
    assert result(create_kernel_bundle_from_spirv(queue, program.to_spirv())) == expected


@pytest.mark.parametrize(
    ("constant", "error", "message"),
    [
        ((1, 0), ValueError, r"no constant 1; its ids are \[0, 4, 9\]"),
        ((9, 2.0), TypeError, "'f4', and got a float of 8 bytes"),
        ((9, "i4", 2), TypeError, "'f4', and got an integer"),
        ((9, None), TypeError, "real number"),
        ((9, 4, 0), ValueError, "address 0"),
        ((-1, 0), ValueError, "spec_id"),
    ],
)
def test_a_constant_that_does_not_fit_is_refused(queue, constant, error, message):
    with pytest.raises(error, match=message):
        create_kernel_bundle_from_spirv(queue, MODULE, "", [SpecializationConstant(*constant)])


def test_a_second_build_is_loaded_from_disk(queue, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("DPX_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("DPX_DEBUG", "1")
    for count, verb in (2, "compiled"), (2, "loaded"), (4, "compiled"):
        constants = [SpecializationConstant(4, count)]
        program = create_kernel_bundle_from_spirv(queue, MODULE, "", constants)
        assert capsys.readouterr().err.startswith(f"dpx: {verb} put")
        assert result(program) == count / 2


@pytest.mark.usefixtures("ocloc")
def test_opencl_c_is_exported_with_its_options_and_signature(queue):
    source = "kernel void add(global const int *x, global int *y) { *y += *x + EXTRA; }"
    module = dpx.program.create_program_from_source(queue, source, "-DEXTRA=10").to_spirv()
    add = create_kernel_bundle_from_spirv(queue, module).get_sycl_kernel("add")
    add(1, np.frombuffer(np.int32(2).tobytes(), np.int32), y := np.int32([1]))
    assert y.tolist() == [13]
