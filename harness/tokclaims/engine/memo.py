"""Per-instance memoisation of a method's results and expected errors."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from tokclaims.errors import InputError, Unavailable


def memoize_method[F: Callable[..., Any]](method: F) -> F:
    """Cache the results of `method`, and also `Unavailable` and `InputError`.

    Otherwise hundreds of checks would each retry a failed download.
    """

    @wraps(method)
    def call_memoized(self: object, *arguments: Any) -> Any:
        results = vars(self).setdefault(f"_memoized_{method.__name__}", {})
        if arguments not in results:
            try:
                results[arguments] = method(self, *arguments)
            except (Unavailable, InputError) as error:
                results[arguments] = error
        if isinstance(results[arguments], Exception):
            raise results[arguments].with_traceback(None)
        return results[arguments]

    return cast(F, call_memoized)
