"""A parked run goes on once, in its own chat, after its answer. Only a person makes it repeat."""

from collections import Counter

from .evidence import grouped


def problems(log):
    parkings = {each["ticket"]: each for each in log.all("parking")}
    went_on = grouped(log.all("went on"), lambda each: each["ticket"])
    refused = {each["ticket"] for each in log.all("not retried")}
    retries = Counter(each["chat"] for each in log.all("retrying") if each["ticket"] not in refused)
    repeats = Counter()
    for ticket, entries in went_on.items():
        parking = parkings[ticket]
        repeats[parking["chat"]] += len(entries) - 1
        if any(each[name] != parking[name] for each in entries for name in ("chat", "tenant")):
            yield f"{parking['chat']}: its run went on in another chat or tenant"
    for chat, count in repeats.items():
        if count > retries[chat]:
            yield f"{chat}: its run went on again {count} times, after {retries[chat]} retries"
    for entry in log.all("parked"):
        if entry["ticket"] not in went_on:
            yield f"{parkings[entry['ticket']]['chat']}: its run was parked, and never went on"
    for entry in log.all("too early"):
        yield f"{parkings[entry['ticket']]['chat']}: its run went on while its request was pending"
