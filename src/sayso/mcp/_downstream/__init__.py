"""The side of the gateway that faces clients, over standard streams or HTTP."""
