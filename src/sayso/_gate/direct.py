"""The wrappers through which a gated function is called directly."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from sayso._core.model.call import State

from .flow import Flow, run_async, run_sync
from .outcome import Outcome, call_of, error_of
from .running.preapproved import Ran, use_pass
from .runtime import GateRuntime
from .tools.functions import ByName
from .tools.tool import Tool

_NOT_OVER = (State.PENDING, State.APPROVED, State.RUNNING)


class DirectCall(NamedTuple):
    """One way to call a tool's function through the gate."""

    runtime: GateRuntime
    tool: Tool
    function: Callable[..., Any]
    signature: inspect.Signature  # without the parameters that Sayso or the application fills in
    by_name: ByName
    wait: float | None
    key: str | None = None
    as_text: bool = False  # return the text for the model, and not the value

    def wrapper(self) -> Callable[..., Any]:
        def gated(*args: Any, **kwargs: Any) -> Any:
            return self._result(run_sync(self._call(args, kwargs)))

        async def agated(*args: Any, **kwargs: Any) -> Any:
            return self._result(await run_async(self._call(args, kwargs)))

        wrapper: Any = functools.wraps(self.function)(agated if self.tool.is_async else gated)
        wrapper.__signature__ = self.signature
        wrapper.__annotations__ = {
            name: annotation
            for name, annotation in getattr(self.function, "__annotations__", {}).items()
            if name in self.signature.parameters or name == "return"
        }
        if self.as_text:
            wrapper.__signature__ = self.signature.replace(return_annotation=str)
            wrapper.__annotations__["return"] = str
        return wrapper  # type: ignore[no-any-return]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Flow[Outcome | Ran]:
        runtime, tool = self.runtime, self.tool
        given, passed = self.by_name(args, kwargs)
        runner = runtime.runner(tool.with_passed(passed), self.wait)
        covered = use_pass(tool, given, passed, runtime)
        return covered or runner.run(tool.name, given, self.key, runtime.scope.get())

    def _result(self, ended: Outcome | Ran) -> Any:
        if self.key and isinstance(ended, Outcome) and ended.state in _NOT_OVER:
            raise error_of(call_of(ended), ended.message)  # its caller can come back for it
        return ended.message if self.as_text else ended.value
