"""Telling people about requests, by Slack, push, mail, ntfy, Apprise or a webhook.

The ledger writes an outbox row in the transaction that changes a request. `delivery/routing.py`
turns those rows into a notice for each recipient, and `delivery/channel_worker.py` sends them.
Start with `base.py`, which defines a channel. `config.py` builds the channels from channels.toml.

A channel that fails never delays or decides a call. Text from an agent goes through `wording.py`,
so that it can't mention anyone or become a link.
"""
