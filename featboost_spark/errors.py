"""The error that users can act on."""


class FeatBoostError(ValueError):
    """A problem with the input or the settings. The command line shows it as one line."""
