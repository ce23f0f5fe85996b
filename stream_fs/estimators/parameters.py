"""Checks of an estimator's parameters, which scikit-learn leaves until `fit`."""

import numpy as np

from stream_fs.model.errors import SettingsError


def check_count(name: str, value: object, *, least: int) -> None:
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise SettingsError(f"{name} must be None or a whole number of at least {least}.")
