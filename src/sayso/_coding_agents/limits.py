"""How long a hook waits, and how much it reads. Times are in seconds."""

# Together with the grace, this stays under the shortest default timeout of any agent.
DEFAULT_WAIT = 45.0
# This long after the wait, the hook answers no, whatever is holding it up. A ledger that is locked
# or out of reach gives up just before that, with a more useful error.
GRACE = 12.0
# If no hook reports a tool's outcome within this time, the outcome is unknown.
REPORT_WITHIN = 3600.0
# A result can be large. Arguments have the gate's own limit.
MAX_EVENT = 64 * 1024 * 1024
