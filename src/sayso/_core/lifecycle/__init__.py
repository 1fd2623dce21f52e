"""How a call moves from state to state. Each function records what it did in a `Change`."""
