"""Sparse operators, each beside its Numba kernel for float32 on the CPU."""
