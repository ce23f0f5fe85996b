"""Keeps an outcome's causal key features current over a stream of patient records.

Names are imported on first use, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_fs.model.errors import BrokerError, InputError, SettingsError, StateError, StreamFsError
from stream_fs.model.results import Event, Feature, Reason, Totals
from stream_fs.model.settings import Column

if TYPE_CHECKING:
    from stream_fs.estimators.bn_rough import BnRoughSelector
    from stream_fs.estimators.causal import CausalSelector
    from stream_fs.estimators.su_msu import SuMsuSelector
    from stream_fs.kafka.config import KafkaConfig
    from stream_fs.kafka.subscribe import subscribe
    from stream_fs.stream import Stream

__version__ = "0.1.0"

__all__ = [
    "BnRoughSelector",
    "BrokerError",
    "CausalSelector",
    "Column",
    "Event",
    "Feature",
    "InputError",
    "KafkaConfig",
    "Reason",
    "SettingsError",
    "StateError",
    "Stream",
    "StreamFsError",
    "SuMsuSelector",
    "Totals",
    "subscribe",
]

_HOMES = {
    "BnRoughSelector": "estimators.bn_rough",
    "CausalSelector": "estimators.causal",
    "KafkaConfig": "kafka.config",
    "Stream": "stream",
    "SuMsuSelector": "estimators.su_msu",
    "subscribe": "kafka.subscribe",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
