"""Discrete Bayesian networks with small causal models in place of large tables.

Names load on first use, so that importing the package costs next to nothing.
"""

import importlib

_EXPORTS = {
    "errors": (
        "FormatError",
        "ImpossibleEvidence",
        "LeanbnError",
        "ModelError",
        "TooLarge",
        "UnknownName",
        "UsageError",
    ),
    "models.protocol": ("LocalModel",),
    "models.table": ("Table",),
    "models.nat_tree": ("LEAK", "direct", "dual"),
    "models.nat": ("NAT",),
    "models.noisy": ("noisy_and", "noisy_max", "noisy_min", "noisy_or"),
    "models.logistic": ("Logistic",),
    "node": ("Node",),
    "network": ("Network",),
    "posterior": ("Distribution", "Joint", "Posterior"),
    "formats.files": ("load", "save"),
    "inference.engine": ("Engine",),
    "sampling.forward": ("sample",),
    "sampling.estimate": ("estimate",),
    "fitting.fit": ("fit_table",),
    "compression.compress": ("compress",),
    "compression.audit": ("audit",),
    "learning.learn": ("learn",),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'leanbn' has no attribute {name!r}")
    value = getattr(importlib.import_module(f"leanbn.{_MODULE_OF[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
