import importlib
import json
import sys
from pathlib import Path

import sayso
from tests.adapters.drivers import Job

order, options = map(json.loads, sys.argv[1:])
with sayso.Gate(**options) as gate:
    importlib.import_module(f"{__package__}.{order['framework']}")
    print("ready", flush=True)
    for folder in sys.stdin:
        job = Job(gate=gate, folder=Path(folder.strip()), **order)
        print(job.resume(), repr(job.told), flush=True)
