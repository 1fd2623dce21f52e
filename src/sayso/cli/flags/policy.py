"""Working with a policy file."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    add("policy", "", "work with a policy file")
    check = add("policy check", "policy:check", "find the mistakes in a policy file", ledger=False)
    check.add_argument("file", nargs="?", help="default: $SAYSO_POLICY, else your own")
