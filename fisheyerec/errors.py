"""The one error that means "fix your input", as opposed to a bug."""


class FisheyeError(ValueError):
    """Its message is one line that names the cause and, where there is one, the file."""


def one_line(error: BaseException) -> str:
    """Describe any error to a user."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError) or any(
        sign in text for sign in ("nsufficient memory", "bad_alloc", "start new thread")
    ):
        return "there is not enough memory for it"
    return str(error) if isinstance(error, FisheyeError | OSError) else f"unexpected {type(error).__name__}: {text}"
