"""What this computer has to run a model on."""

from __future__ import annotations

import os
import subprocess
import sys

from hivemind.system.programs import find_program


def memory_bytes() -> int:
    if sys.platform == "win32":
        import ctypes
        import struct

        # MEMORYSTATUSEX: its own length, the load, then seven sizes of which the first is the physical memory.
        status = ctypes.create_string_buffer(struct.pack("I", 64), 64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(struct.unpack_from("Q", status, 8)[0])
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def has_nvidia_gpu() -> bool:
    """The driver's tool may be installed where there is no card, so it is asked."""
    tool = find_program("nvidia-smi")
    return tool is not None and b"GPU " in subprocess.run([tool, "-L"], capture_output=True).stdout
