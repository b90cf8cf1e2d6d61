"""NVIDIA's libraries: cuSOLVER and cuFFT as CuPy has them, and cuBLAS."""
