"""What Windows needs in place of process groups, and for colours in a terminal."""

import ctypes
import msvcrt
import struct
import sys

assert sys.platform == "win32"

_READS_ESCAPES = 4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING
_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE = 0x2000
_MAY_ASSIGN = 0x0101  # PROCESS_SET_QUOTA and PROCESS_TERMINATE
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only its flags set.
_LIMITS = struct.pack("16xI", _KILL_ON_CLOSE).ljust(144 if sys.maxsize > 2**32 else 112, b"\0")

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p


def enable_escapes(descriptor: int) -> None:
    """The older console prints a colour's code as text until it is told otherwise."""
    handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.c_ulong()
    if _kernel.GetConsoleMode(handle, ctypes.byref(mode)):
        _kernel.SetConsoleMode(handle, mode.value | _READS_ESCAPES)


class Job:
    """A process and all that it starts. They end when the job is closed, or this process dies."""

    def __init__(self, pid: int) -> None:
        self._handle = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        _kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, _LIMITS, len(_LIMITS))
        process = ctypes.c_void_p(_kernel.OpenProcess(_MAY_ASSIGN, False, pid))
        _kernel.AssignProcessToJobObject(self._handle, process)  # it fails if that one has ended
        _kernel.CloseHandle(process)

    def close(self) -> None:
        handle, self._handle = self._handle, ctypes.c_void_p()
        _kernel.CloseHandle(handle)
