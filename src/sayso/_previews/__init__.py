"""What a call would do: working it out, and laying it out for people."""
