import importlib
import json
import sys
from pathlib import Path

import sayso
from tests.adapters.drivers import Job

action, folder, order, options = sys.argv[1:]
with sayso.Gate(**json.loads(options)) as gate:
    job = Job(gate=gate, folder=Path(folder), **json.loads(order))
    importlib.import_module(f"{__package__}.{job.framework}")
    print("ready", flush=True)
    sys.stdin.read()
    print(getattr(job, action)(), job.told)
