"""Looking into SPIR-V modules."""

from dpx.program._specialization import SpecializationConstantInfo, parse_spirv_specializations

__all__ = ["SpecializationConstantInfo", "parse_spirv_specializations"]
