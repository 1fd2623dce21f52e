"""Windows has no process groups to signal. A job ends a process with all that it has started."""

import ctypes
import struct
import sys

assert sys.platform == "win32"

_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE = 0x2000
_MAY_ASSIGN = 0x0101  # PROCESS_SET_QUOTA and PROCESS_TERMINATE
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only its flags set.
_LIMITS = struct.pack("16xI", _KILL_ON_CLOSE).ljust(144 if sys.maxsize > 2**32 else 112, b"\0")

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p


class Job:
    """Its processes end when it is closed, or when this process ends in any way."""

    def __init__(self, pid: int) -> None:
        self._handle = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        _kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, _LIMITS, len(_LIMITS))
        process = ctypes.c_void_p(_kernel.OpenProcess(_MAY_ASSIGN, False, pid))
        _kernel.AssignProcessToJobObject(self._handle, process)  # it fails if that one has ended
        _kernel.CloseHandle(process)

    def close(self) -> None:
        handle, self._handle = self._handle, ctypes.c_void_p()
        _kernel.CloseHandle(handle)
