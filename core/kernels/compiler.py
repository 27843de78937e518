"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending

from core.kernels.cache import CACHE_FOLDER

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
        # numba reads this as it wraps a function, and resets it from the environment later.
        vars(numba.config)["CACHE_DIR"] = str(CACHE_FOLDER)
        return cast(Function, jit(function))

    return compile_lazily


kernel = _compiler(cache=True)
summing_kernel = _compiler(cache=True, fastmath={"reassoc", "contract", "nsz"})
"""May reorder a sum to vectorise it. The order is fixed when it is compiled."""
inlined = _compiler(forceinline=True, no_cpython_wrapper=True)
"""A part of other kernels, never called from Python."""
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
"""An operation for kernels, written as the LLVM instructions that it stands for."""
