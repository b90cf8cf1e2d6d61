"""NVIDIA GPUs: NVRTC, the driver, and launches as native commands of a SYCL queue."""
