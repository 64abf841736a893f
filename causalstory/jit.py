"""The one way to declare a Numba kernel: cached on disk, free of the GIL, announced once."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

__all__ = ["kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call. Kernels release the GIL, so threads run them in parallel."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


class _AnnounceCompilation(event.Listener):
    announced = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("causalstory.")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger(__name__).warning("Compiling numerical code; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        """Only the start is worth a word."""


event.register("numba:compile", _AnnounceCompilation())
