"""The few operations in which models spend their time.

Each has a definition in plain PyTorch, which is what gets exported or compiled. Where they can, the same operations run
as fused kernels: numba's on a CPU and Triton's on a GPU. Tests hold the kernels to the definitions.
"""
