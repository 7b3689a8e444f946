"""A firewall for AI agents whose whole policy is reviewable text."""

from ._filters import Sanitized, Scanned, sanitize, scan_outbound, stream_outbound
from ._guard import Guard
from ._native import RavelinError
from ._stream import Stream
from ._verdict import Action, Finding, Verdict

__all__ = [
    "Action",
    "Finding",
    "Guard",
    "RavelinError",
    "Sanitized",
    "Scanned",
    "Stream",
    "Verdict",
    "sanitize",
    "scan_outbound",
    "stream_outbound",
]
