"""The agent's side: running guards and tools, waiting, and keeping leases."""
