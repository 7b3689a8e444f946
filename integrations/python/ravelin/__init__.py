"""A firewall for AI agents whose whole policy is reviewable text."""

from ._filters import Sanitized, Scanned, sanitize, scan_outbound
from ._guard import Guard
from ._native import RavelinError
from ._verdict import Action, Finding, Verdict

__all__ = [
    "Action",
    "Finding",
    "Guard",
    "RavelinError",
    "Sanitized",
    "Scanned",
    "Verdict",
    "sanitize",
    "scan_outbound",
]
