"""The one error that is meant for users."""


class InputError(ValueError):
    """What the user gave cannot be used. The message names the cause and the fix, and is shown as it is."""
