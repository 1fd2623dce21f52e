"""What the adapter benchmark needs from a framework."""

import contextlib
import os


class Base(contextlib.AsyncExitStack):
    """`allowed(tool, gate, arguments)` and `held(tool, gate, arguments, approve)` return jobs.

    An allowed job is one run of `TURNS` calls. A held job pauses at one call, saves its state to
    disk, has it approved and resumes: through Sayso with a gate, and otherwise by the framework's
    own approval. `with_empty_hooks(tool, arguments)` is an allowed job with no gate, but with the
    hooks that the adapter needs, doing nothing: what the framework charges for being hooked.
    """

    WARM_UP, ROUNDS, TURNS = 3, 60, 5
    IN_LOCKSTEP = ()  # jobs that are timed turn by turn, and not by the run

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def through_disk(self, data):
        """For frameworks that leave the saving to the app."""
        with (self.folder / "state").open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return (self.folder / "state").read_bytes()
