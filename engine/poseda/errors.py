"""The errors that are shown to users as they are."""


class PosedaError(Exception):
    """Something the user can mend; the message names the cause."""


class DataError(PosedaError):
    """A recording or lab that cannot be used."""


class ConfigError(PosedaError):
    """Settings that are invalid, alone or for the chosen data."""


class MissingPlugin(ConfigError):
    """A backbone or method that is named, but neither built in nor loaded."""


class RunError(PosedaError):
    """A run or checkpoint that cannot be read or written."""


class TrainingError(PosedaError):
    """Training that cannot go on, with advice."""


class Cancelled(Exception):
    """The user called the work off."""


class Interrupted(Exception):
    """The work must stop now, and is kept to be resumed."""
