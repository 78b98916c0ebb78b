"""Machine code, threads and memory: the services under the compiler and the solvers."""

from mdplang.support.native.kernels import kernel, roomy
from mdplang.support.native.machine import available_memory, default_threads, in_parallel, memory_capped, require_memory

__all__ = ["available_memory", "default_threads", "in_parallel", "kernel", "memory_capped", "require_memory", "roomy"]
