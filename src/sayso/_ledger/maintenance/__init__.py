"""An operator's work on the database itself: backups, restores, moves and health checks."""
