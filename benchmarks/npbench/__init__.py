"""NPBench's NumPy programs under dpx.jit, beside NumPy and NPBench's own ports."""
