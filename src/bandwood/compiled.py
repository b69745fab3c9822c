"""The decorators for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from bandwood.kernel_cache import Locator, folder_for

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would break the checks for NaN.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile a function on first use. It releases the GIL."""
    return _compile(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, since among busy threads getting it back would take longer."""
    return _compile(function, nogil=False)


def inner_kernel(function: Function) -> Function:
    """A function for kernels to call, which creates no arrays. Called from Python, it is Python."""
    return _register(function, forceinline=True)


def shared_kernel(function: Function) -> Function:
    """An inner kernel that is too long to be copied into each of its callers."""
    return _register(function)


def sum_kernel(function: Function) -> Function:
    """An inner kernel that only reads, and may add in any order so that its sum vectorises.

    A loop that also writes falls back to scalar code when its arrays lie close together. With this freedom
    its result would then depend on addresses, and replicas would drift apart.
    """
    return _register(function, forceinline=True, fastmath={"reassoc", "contract"})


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


def _register(function: Function, **options: Any) -> Function:
    # As `register_jitable` documents for code that allocates nothing. Numba would otherwise count references
    # to every array in a NamedTuple at every call, which doubles a request's time.
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS | options)(function))


def _compile(function: Function, *, nogil: bool) -> Function:
    # Numba reads this setting while decorating; other users of Numba in the process keep theirs.
    theirs = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
    try:
        can_cache = folder_for(function.__module__) is not None
        return cast(Function, numba.njit(cache=can_cache, nogil=nogil, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs
