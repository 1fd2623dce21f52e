"""The records that the ledger stores and serves. A field's name is its JSON key, so it is fixed."""
