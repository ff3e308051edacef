"""Risk scores that are multicalibrated to a corrected world that you declare.

The names in `__all__` are the public interface. Each is imported on first use, so that scoring
never pays for Prefect.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from betterworld.core.errors import BetterworldError as BetterworldError
    from betterworld.core.errors import BetterworldWarning as BetterworldWarning
    from betterworld.core.errors import DamageError as DamageError
    from betterworld.core.errors import InputError as InputError
    from betterworld.core.errors import NotLearnableError as NotLearnableError
    from betterworld.core.findings import Finding as Finding
    from betterworld.core.transformations.protocol import Transformation as Transformation
    from betterworld.core.worldviews.distortion import distortion as distortion
    from betterworld.core.worldviews.skew import group_skew as group_skew
    from betterworld.flows.alternatives import SearchResult as SearchResult
    from betterworld.flows.audit import AuditResult as AuditResult
    from betterworld.flows.audit import audit as audit
    from betterworld.flows.check import CheckResult as CheckResult
    from betterworld.flows.check import check as check
    from betterworld.flows.comparing import search as search
    from betterworld.flows.comparing import sweep as sweep
    from betterworld.flows.fit import FitResult as FitResult
    from betterworld.flows.fit import fit as fit
    from betterworld.flows.launch import run as run
    from betterworld.flows.monitoring import MonitorResult as MonitorResult
    from betterworld.flows.monitoring import monitor as monitor
    from betterworld.flows.result import RunResult as RunResult
    from betterworld.flows.variants import SweepResult as SweepResult
    from betterworld.schemas.certificate import Certificate as Certificate
    from betterworld.scoring import Scorer as Scorer
    from betterworld.scoring import load as load

_HOMES = {
    "BetterworldError": "core.errors",
    "BetterworldWarning": "core.errors",
    "DamageError": "core.errors",
    "InputError": "core.errors",
    "NotLearnableError": "core.errors",
    "Finding": "core.findings",
    "audit": "flows.audit",
    "AuditResult": "flows.audit",
    "Certificate": "schemas.certificate",
    "check": "flows.check",
    "CheckResult": "flows.check",
    "fit": "flows.fit",
    "FitResult": "flows.fit",
    "Transformation": "core.transformations.protocol",
    "distortion": "core.worldviews.distortion",
    "group_skew": "core.worldviews.skew",
    "load": "scoring",
    "Scorer": "scoring",
    "monitor": "flows.monitoring",
    "MonitorResult": "flows.monitoring",
    "run": "flows.launch",
    "search": "flows.comparing",
    "SearchResult": "flows.alternatives",
    "sweep": "flows.comparing",
    "SweepResult": "flows.variants",
    "RunResult": "flows.result",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'betterworld' has no attribute {name!r}")
    return getattr(import_module(f"betterworld.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
