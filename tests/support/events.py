"""Reading server-sent events."""

import json


def read_events(response):
    """Each event as (name, data, the last id seen)."""
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield fields["event"], json.loads(fields.pop("data")), fields.get("id")
