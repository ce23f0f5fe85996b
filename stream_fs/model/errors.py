"""What can go wrong, named for the situation. No message holds a patient's value."""


class StreamFsError(Exception):
    """A situation that the user can put right. The message names the cause and the way out."""


class SettingsError(StreamFsError, ValueError):
    """The settings are invalid, or contradict one another."""


class InputError(StreamFsError, ValueError):
    """The input cannot be read, is ambiguous, or is past a stated limit."""


class StateError(StreamFsError):
    """The state directory cannot be opened or written, or contradicts the settings."""


class BrokerError(StreamFsError):
    """Kafka refused us, or no longer holds what the stored state needs."""


class ClusterError(StreamFsError):
    """Ray cannot be reached, or cannot run the workers."""
