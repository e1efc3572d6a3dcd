"""Compiling kernels with numba, caching them between runs, and running them in threads.

Kernels allocate nothing: numpy owns every array, so numba counts no references in inner loops.
"""

import contextlib
import pickle
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, compiler, entrypoints, serialize, types
from numba.extending import intrinsic

from tokclaims.engine.store import get_cache_directory, hash_key, read_entry, write_entry
from tokclaims.engine.versions import get_version_name, is_current_version, pin_imported_sources
from tokclaims.machine import get_thread_count

# Numba would load other packages' extensions at a kernel's first call, outside its lock. Another
# thread's first call could then crash on a partly loaded extension.
entrypoints.init_all()


_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

#: Each is called once, when a kernel is first found missing from the store.
before_compile_hooks: list[Callable[[], None]] = []


class _KernelCache(caching.NullCache):
    """A cache of machine code in the store.

    Numba's cache would miss an edit to a callee in another file, load a corrupt entry, and write
    into the package's directory.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        self._module = function.__module__
        # At import, so that `version` describes the running code even if its files are edited.
        pin_imported_sources()

    @cached_property
    def version(self) -> str:
        return get_version_name(self._module)

    def _get_entry_path(self, signature: Any, context: Any) -> Path:
        compiler_settings = sys.version, vars(numba.config)["BOUNDSCHECK"]
        key = hash_key(
            self.name, str(signature), compiler_settings, context.codegen().magic_tuple()
        )
        return get_cache_directory() / "kernels" / self.version / key

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        data = read_entry(self._get_entry_path(sig, target_context))
        while not data and before_compile_hooks:
            before_compile_hooks.pop()()
        return data and compiler.CompileResult._rebuild(target_context, *pickle.loads(data))

    def save_overload(self, sig: Any, cres: Any) -> None:
        with contextlib.suppress(OSError):  # a read-only cache costs time, not the result
            write_entry(
                self._get_entry_path(sig, cres.target_context), serialize.dumps(cres._reduce())
            )


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` as a cached kernel that Python can call, releasing the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


def has_cached_kernels(package: str) -> bool:
    """Return whether the store has a kernel compiled from the current code of `package`."""
    directories = (get_cache_directory() / "kernels").glob(
        package.removeprefix("tokclaims.") + ".*"
    )
    return any(is_current_version(directory.name) for directory in directories)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for inlining. It has no Python wrapper, which saves compile time."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options)(function))


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], on_exit: Callable[[], None] = lambda: None
) -> list[R]:
    """Return `function` of each of `items`, in order, using a thread pool.

    `on_exit` runs before the pool is joined, also after an error, to cancel long calls.
    """
    if get_thread_count() == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(get_thread_count()) as pool:
        try:
            futures = [pool.submit(function, item) for item in items]
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            on_exit()
        return [future.result() for future in futures]


def resize_array(array: np.ndarray, size: int) -> np.ndarray:
    """Return a copy of `array` enlarged to `size` rows. The new rows are uninitialised."""
    resized = np.empty((size, *array.shape[1:]), array.dtype)
    resized.view(np.uint8)[: array.view(np.uint8).shape[0]] = array.view(np.uint8)
    return resized


def _emit_element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def _define_load_int64(_: Any, text: Any, index: Any) -> Any:
    """Load `text[index:index + 8]` as a little-endian integer. The caller must pad `text`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_element_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(text, index), generate_code


def _define_prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch `array[index]` into the CPU cache. An out-of-range `index` is safe."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        llvm_prefetch = cgutils.get_or_insert_function(
            builder.module, function_type, "llvm.prefetch.p0"
        )
        address = _emit_element_address(context, builder, signature, arguments)
        builder.call(
            llvm_prefetch,
            [builder.bitcast(address, cgutils.voidptr_t), int32(0), int32(3), int32(1)],
        )
        return context.get_dummy_value()

    return types.none(array, index), generate_code


load_int64 = cast(Callable[[np.ndarray, int], int], intrinsic(_define_load_int64))
prefetch = cast(Callable[[np.ndarray, int], None], intrinsic(_define_prefetch))
#: Convert an array element to int64. In a kernel, `int` would keep its width.
#: It also avoids recompiling an inlined function for a constant or a narrower integer.
to_int64 = cast(Callable[[Any], int], np.int64)
