"""A longer run of one target: python -m tests.fuzz chats --seconds 600 [--guided]"""

import argparse
import contextlib
import logging
import os
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.fuzz.mutation import mutate

parser = argparse.ArgumentParser("python -m tests.fuzz")
parser.add_argument("target", help="a name in tests/fuzz/targets.py")
parser.add_argument("--seconds", type=float, default=60)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--guided", action="store_true", help="by coverage: pip install atheris")
options = parser.parse_args()

if options.guided:
    import atheris

with atheris.instrument_imports(["sayso"]) if options.guided else contextlib.nullcontext():
    from tests.fuzz.targets import TARGETS
    from tests.support.ledgers import Ledger

if options.target not in TARGETS:
    parser.error(f"choose one of {', '.join(TARGETS)}")
logging.getLogger("sayso").setLevel(logging.ERROR)
stack, outcomes, findings = contextlib.ExitStack(), Counter(), {}
folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
os.environ.update(XDG_CONFIG_HOME=str(folder), XDG_DATA_HOME=str(folder))
ledger = stack.enter_context(contextlib.closing(Ledger(f"sqlite:///{folder}/ledger.db", folder)))
target = TARGETS[options.target](ledger, folder, stack)
give_up = time.monotonic() + options.seconds


def check(data):
    """It goes on after a finding, and keeps the shortest input for each place that raised."""
    try:
        outcomes[target.check(data)] += 1
    except Exception as error:
        outcomes["FINDING"] += 1
        place = (type(error), *traceback.extract_tb(error.__traceback__)[-1][:2])
        if place not in findings or len(data) < len(findings[place][0]):
            findings[place] = (data, "".join(traceback.format_exception(error, limit=-4)))
    if time.monotonic() > give_up:
        stack.close()
        for shortest, story in findings.values():
            print(f"{shortest!r}\n{story}")
        print(f"{options.target}: {outcomes.total():,} inputs, {dict(outcomes)}", flush=True)
        os._exit(bool(findings))  # libFuzzer never returns


def guided_mutation(data, limit, seed):
    dice = random.Random(seed)
    if not data.strip() or dice.random() < 0.3:
        data = dice.choice(target.seeds)
    return (atheris.Mutate(data, limit) if dice.random() < 0.1 else mutate(data, dice))[:limit]


if options.guided:
    flags = [f"-seed={options.seed}", "-max_len=65536", "-len_control=0", "-verbosity=0"]
    atheris.Setup([sys.argv[0], *flags], check, custom_mutator=guided_mutation)
    atheris.Fuzz()
dice = random.Random(options.seed)
while True:
    check(mutate(dice.choice(target.seeds), dice))
