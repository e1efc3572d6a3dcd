"""Errors that are shown as a message. Any other exception is a bug and keeps its traceback."""

from tokclaims.formatting import escape_control_characters


class InputError(Exception):
    """A file or option is invalid. The message names it, the position in it, and the remedy."""

    def __str__(self) -> str:
        return escape_control_characters(super().__str__())


class Unavailable(Exception):
    """Required evidence is missing, so the checks that use it are untested.

    Pass a `reason`, or what the checks need and the `remedy` that supplies it. The attribute
    `missing`, which the evidence boundary shows, is `needs`, or else `reason`.
    """

    def __init__(self, reason: str = "", *, needs: str = "", remedy: str = "") -> None:
        self.missing = needs or reason
        self.remedy = remedy
        message = reason or (f"needs {needs}" if needs or remedy else "")
        super().__init__(escape_control_characters(f"{message}: {remedy}" if remedy else message))


class MissingEvidence(Unavailable):
    """Evidence that a download or another profile supplies.

    `profile` is the cheapest built-in profile that has it, or None if the current one does once it
    is fetched. `alternative` is a way to supply it without a download.
    """

    def __init__(self, needs: str, *, profile: str | None = None, alternative: str = "") -> None:
        super().__init__(
            needs=needs, remedy=f"use --profile {profile}" if profile else "add --fetch"
        )
        self.profile = profile
        self.alternative = alternative


class FetchError(InputError):
    """A requested download failed. `host_is_down` is false if only `file` is affected."""

    def __init__(self, file: str, cause: str, host_is_down: bool = False) -> None:
        super().__init__(file, cause, host_is_down)
        self.file = file
        self.cause = cause
        self.host_is_down = host_is_down

    def __str__(self) -> str:
        return escape_control_characters(f"Could not fetch {self.file} ({self.cause}).")
