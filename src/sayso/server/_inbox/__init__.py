"""The inbox: pages rendered here, kept live by a few small scripts."""
