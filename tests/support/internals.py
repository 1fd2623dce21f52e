"""Internal names that many tests use to set things up. When one moves, only this file changes.

A test of an internal module itself imports that module directly.
"""

from sayso._connect import connect
from sayso._contract.records import Profile
from sayso._policy.file.parsing import parse_policy
from sayso._policy.file.starter import starter_policy
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.period import Period
from sayso._receipts.verify.export import verify_export

__all__ = [
    "Period",
    "Profile",
    "TrustedKeys",
    "connect",
    "parse_policy",
    "starter_policy",
    "verify_export",
]
