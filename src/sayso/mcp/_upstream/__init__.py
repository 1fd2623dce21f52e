"""The side of the gateway that faces the real server, over standard streams or HTTP."""
