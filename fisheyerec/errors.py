"""The one error that means "fix your input", as opposed to a bug."""


class FisheyeError(ValueError):
    """Its message is one line that names the cause and, where there is one, the file."""
