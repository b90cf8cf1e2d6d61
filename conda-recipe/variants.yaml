python: ["3.11", "3.12", "3.13", "3.14"]
# One for each libsycl that the channel has: conda-forge has no intel-sycl-rt of 2026 yet.
runtime: ["2025.3.2"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
cxx_compiler: [gxx]
cxx_compiler_version: ["14"]
