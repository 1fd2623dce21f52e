"""People, their tokens and sessions, and their passkeys."""
