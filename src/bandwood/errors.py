"""Errors that a user's input can cause."""


class BandwoodError(Exception):
    """Bad input. The message is one line that names the cause and the cure; nothing was changed."""


class UnknownDecision(BandwoodError):
    """Feedback names a decision that was never made, or is too old to be remembered."""


class ItemNotShown(BandwoodError):
    """Feedback names an item that was not in the decision."""


class UnknownItem(BandwoodError):
    """The catalog has no item with this id."""


class ServiceUnavailable(BandwoodError):
    """The service did not answer in time, or failed. The call may still have taken effect."""


def brief(value: object) -> str:
    """A value as it goes into a one-line message."""
    is_numpy_scalar = getattr(value, "ndim", None) == 0
    try:
        text = " ".join(repr(value.item() if is_numpy_scalar else value).split())  # type: ignore[attr-defined]
    except (ValueError, RecursionError):  # thousands of digits, or of levels
        return f"a huge {type(value).__name__}"
    return text if len(text) <= 80 else text[:77] + "..."
