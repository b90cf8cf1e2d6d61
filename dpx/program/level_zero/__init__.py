"""Level Zero devices, which take SPIR-V."""
