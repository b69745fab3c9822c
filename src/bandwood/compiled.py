"""The decorators for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from bandwood.kernel_cache import Locator, folder_for

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would break the checks for NaN.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"}}
# The option that `register_jitable` documents for code that allocates nothing. It halves a request's time.
_LEAN = {"_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function on first use. It releases the GIL."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that creates and returns no arrays, and so skips counting references to its arguments.

    With a NamedTuple of arrays as an argument, that counting costs more than a small function's own work.
    """
    return _compile(function, **_LEAN)


def brief_kernel(function: Function) -> Function:
    """A lean kernel that keeps the GIL, since among busy threads getting it back would take longer."""
    return _compile(function, **_LEAN, nogil=False)


def sum_kernel(function: Function) -> Function:
    """A lean kernel that only reads, and may add in any order so that its sum vectorises.

    A loop that also writes falls back to scalar code when its arrays lie close together. With this freedom
    its result would then depend on addresses, and replicas would drift apart.
    """
    return _compile(function, **_LEAN, forceinline=True, fastmath={"reassoc", "contract"})


def inner_kernel(function: Function) -> Function:
    """A lean function for kernels to call, which compiles much sooner. Called from Python, it is Python."""
    return cast(Function, register_jitable(**_OPTIONS, **_LEAN, forceinline=True)(function))


def shared_kernel(function: Function) -> Function:
    """An inner kernel that is too long to be copied into each of its callers."""
    return cast(Function, register_jitable(**_OPTIONS, **_LEAN)(function))


def with_fixed_types(compiled: Function) -> Function:
    """A quicker way into a kernel, for a caller whose arguments always have the types of its first call.

    Numba otherwise inspects every array on every call, which takes longer than a choice does.
    """
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return cast(Function, call)


def _compile(function: Function, **options: Any) -> Function:
    # Numba reads this setting while decorating; other users of Numba in the process keep theirs.
    theirs = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
    try:
        can_cache = folder_for(function.__module__) is not None
        return cast(Function, numba.njit(cache=can_cache, **{"nogil": True} | _OPTIONS | options)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs
