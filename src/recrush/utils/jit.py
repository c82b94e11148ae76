"""The decorator for Numba kernels."""

import ctypes
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, cast, overload

from recrush.utils.interrupts import defer_interrupts
from recrush.utils.lazy_imports import hide_modules

# Numba imports these if they are installed, which takes a tenth of a small job's time.
_IS_NEEDED_BY_MODULE = {
    "coverage": "NUMBA_JIT_COVERAGE" in os.environ,
    "yaml": Path(".numba_config.yaml").exists(),
}

with hide_modules(name for name, is_needed in _IS_NEEDED_BY_MODULE.items() if not is_needed):
    import numba
    from llvmlite import ir
    from numba.core import cgutils, environment, serialize
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys
    from numba.extending import intrinsic

# `_FastLoadingCache` and `_unpickle_type` depend on Numba's internals. Other releases use neither.
FAST_LOADING_NUMBA_VERSIONS = {(0, 68)}


class _FastLoadingCache(FunctionCache):  # type: ignore[misc]
    """Loads a cached kernel without the compiler's registries, which import `scipy.linalg`.

    That halves the start-up time. After a cache miss, the compiler loads the registries itself.
    """

    @defer_interrupts  # LLVM calls back into Python, and would go on without the result.
    def load_overload(self, signature: object, target_context: object) -> object:
        # Of all that the registries set up, machine code needs only the symbols of these two.
        import_module("numba.cpython.hashing")
        rtsys.initialize(target_context)
        original_unpickler = environment._rebuild_env
        environment._rebuild_env = _unpickle_environment  # The compiler's lock is held.
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, target_context)
            return None
        finally:
            environment._rebuild_env = original_unpickler

    def save_overload(self, signature: object, compile_result: object) -> None:
        with suppress(OSError):  # With a full disk, the next process compiles again.
            super().save_overload(signature, compile_result)


def _unpickle_environment(module_name: str, constants: list[object], name: str) -> object:
    """Unpickle the constants of a function in a kernel, without importing the function's module.

    Only object mode reads that module's globals, and `numba.np.arraymath` imports `scipy.linalg`.
    """
    function_environment = environment.lookup_environment(name)
    if function_environment is None:
        module = sys.modules.get(module_name) or ModuleType(module_name)
        function_environment = environment.Environment(vars(module))
        function_environment.consts[:] = constants
        function_environment.env_name = name
        environment.Environment._memo[name] = function_environment
    return function_environment


@defer_interrupts
def _unpickle_type(*arguments: object) -> object:
    """Wrap the function that a kernel calls for the type of each array that it returns.

    A signal that arrived during the kernel raises in the first such call. Numba leaves that element
    of its tuple NULL and goes on. If a later call then cleared the exception, Python would crash.
    """
    ctypes.pythonapi.PyErr_Occurred()  # ctypes raises the exception, if one is set.
    return _unpickle_constant(*arguments)


if numba.version_info.short in FAST_LOADING_NUMBA_VERSIONS:
    _unpickle_constant = serialize._numba_unpickle
    serialize._numba_unpickle = _unpickle_type


@overload
def jit[Function: Callable[..., object]](function: Function, /) -> Function: ...


@overload
def jit[Function: Callable[..., object]](**options: object) -> Callable[[Function], Function]: ...


def jit[Function: Callable[..., object]](
    function: Function | None = None, /, **options: object
) -> Function | Callable[[Function], Function]:
    """Compile a function on its first call into a kernel that releases the GIL.

    Use it as `@jit`, or as `@jit(inline="always")` with options of `numba.njit`.

    Numba caches the machine code in `NUMBA_CACHE_DIR`, beside the module or in the user's cache
    directory, whichever is writable first. If none is, every process compiles the kernel. A cached
    kernel is recompiled when its own file changes, but not when a kernel that it calls from
    another file does.
    """

    def compile_function(function: Function) -> Function:
        kernel_options = {"nogil": True, "cache": True, **options}
        try:
            kernel = numba.njit(**kernel_options)(function)
            if kernel_options["cache"] and numba.version_info.short in FAST_LOADING_NUMBA_VERSIONS:
                kernel._cache = _FastLoadingCache(function)
                # The hook imports every installed extension of Numba, as the compiler also does.
                kernel._compilation_chain_init_hook = lambda: None
        except RuntimeError:  # no cache directory is writable
            kernel = numba.njit(**{**kernel_options, "cache": False})(function)
        return cast("Function", kernel)

    return compile_function if function is None else compile_function(function)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_row(_: Any, array_type: Any, index_type: Any) -> Any:
    """In a kernel, `prefetch_row(array, index)` starts to load a row into the CPU cache."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(array_type)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        address = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        # A read, with the highest locality, of data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(array_type, index_type), generate_code
