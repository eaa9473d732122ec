"""Numba kernels for float32 on the CPU. Each has a plain torch twin beside its caller."""
