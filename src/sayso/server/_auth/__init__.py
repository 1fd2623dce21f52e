"""What happens before a route runs: the host check, who is calling, and reading the body."""
