"""From LLVM assembly to an object file, and from an object file to a function's address."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any

from mdplang.support import ulimit
from mdplang.support.diagnostics import Error

# LLVM ends the process when it cannot allocate, so under a cap we first make sure of this much address space.
BYTES_TO_LOAD = 16 << 20
BYTES_FOR_A_CHARACTER = 200  # of assembly, while it is compiled

_lock = threading.RLock()


@cache
def _binding() -> Any:
    try:
        with ulimit.explained():
            import llvmlite.binding as llvm
    except (ImportError, OSError) as failure:
        raise Error(f"llvmlite cannot be loaded: {failure}", hint="install it again with pip") from None

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@cache
def host() -> tuple[str, str, str]:
    """The system, processor and features that machine code is made for."""
    llvm = _binding()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def versions() -> tuple:
    """Those of llvmlite and of the LLVM in it."""
    import llvmlite

    return llvmlite.__version__, _binding().llvm_version_info


def _target(level: int) -> Any:
    triple, processor, features = host()
    target = _binding().Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(processor, features, level, relocation, "jitdefault", jit=True)


def assemble(assembly: str, exported: list[str], level: int) -> bytes:
    """An object file that holds the `exported` functions.

    Level 0 does not optimise. Level 1 takes a third of the time of level 2, and is about as good for code that has
    had its common and invariant parts moved out already.
    """
    llvm = _binding()
    ulimit.require(BYTES_TO_LOAD + BYTES_FOR_A_CHARACTER * len(assembly), "compiling")
    with _lock:
        context = llvm.create_context()
        with llvm.parse_assembly(assembly, context) as module:
            target = _target(level)
            module.triple, module.data_layout = target.triple, str(target.target_data)
            for symbol in [*module.functions, *module.global_variables]:
                if not symbol.is_declaration and symbol.name not in exported:
                    symbol.linkage = "internal"
            module.verify()
            if level:
                tuning = llvm.create_pipeline_tuning_options(speed_level=level)
                tuning.loop_unrolling = tuning.loop_interleaving = False  # slow to compile, and no gain on short rows
                builder = llvm.create_pass_builder(target, tuning)
                (_few_passes() if level == 1 else builder.getModulePassManager()).run(module, builder)
            # Strength reduction takes cubic time on a long row of short loops, as a model of many commands has.
            llvm.set_option("", f"-disable-lsr={int(level == 1)}")
            try:
                return target.emit_object(module)
            finally:
                llvm.set_option("", "-disable-lsr=0")  # the option is the whole process's


def _few_passes() -> Any:
    passes = _binding().create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    return passes


class Library:
    """An object file, loaded. Its functions stay valid for as long as it lives."""

    def __init__(self, code: bytes) -> None:
        llvm = _binding()
        ulimit.require(BYTES_TO_LOAD, "loading machine code")
        with _lock:
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target(0))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)
