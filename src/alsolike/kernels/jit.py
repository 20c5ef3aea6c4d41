"""The one way to compile a kernel, and the machine operations that numba does not offer."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from llvmlite import ir
from numba import njit, typeof
from numba.core import cgutils, types
from numba.extending import intrinsic

# Without numba's runtime a kernel cannot allocate, and pays for no reference counts in its loops.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

# numba's cache watches only a kernel's own file, so the shared helpers go into each cached name.
_SHARED_HELPERS = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial loop that Python calls. It runs without the GIL and checks no bounds."""
    function.__qualname__ += f"_{_SHARED_HELPERS:x}"
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache directory is writable, so every process compiles for itself
        return cast(Function, njit(**_OPTIONS)(function))


def pinned_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose callers always pass the types of its first call, so that none are looked up again.

    Telling the types of a few named tuples takes numba longer than a short kernel runs.
    """
    dispatcher: Any = kernel(function)
    compiled: list[Callable[..., Any]] = []

    def call(*arguments: Any) -> Any:
        if not compiled:
            compiled.append(dispatcher.compile(tuple(map(typeof, arguments))))
        return compiled[0](*arguments)

    return cast(Function, call)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It lives in their module or in this package."""
    return cast(Function, njit(**_HELPER_OPTIONS)(function))


def operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function of kernels by the LLVM code that it emits."""
    return cast(Callable[..., Any], intrinsic(definition))


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every level, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@operation
def word_at(_: Any, address: Any) -> Any:
    """The eight bytes at a memory address, aligned or not."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], ir.IntType(64).as_pointer()), align=1)

    return types.uint64(types.int64), emit


@operation
def put_word(_: Any, address: Any, word: Any) -> Any:
    """Write eight bytes at a memory address, aligned or not."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[1], builder.inttoptr(args[0], ir.IntType(64).as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(types.int64, types.uint64), emit
