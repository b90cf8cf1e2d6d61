"""One call of ocloc's library. It is a script too, so it imports nothing of dpx.

The script reads the library's name, the arguments and the input from its standard input, and writes
the status and the outputs to its standard output, each as one marshalled tuple.
"""

import ctypes
import marshal
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_uint32, c_uint64, c_void_p


def invoke(library: ctypes.CDLL, arguments: list[str], data: bytes) -> tuple[int, dict[str, bytes]]:
    """Run ocloc with `data` as its file "input"; return its status and its outputs by name."""
    argv = [b"ocloc", *(argument.encode() for argument in arguments)]
    count = c_uint32()
    blobs, sizes, names = POINTER(c_void_p)(), POINTER(c_uint64)(), POINTER(c_char_p)()
    outputs = byref(count), byref(blobs), byref(sizes), byref(names)
    source = byref(c_char_p(data)), byref(c_uint64(len(data))), byref(c_char_p(b"input"))
    no_headers = 0, None, None, None
    status = library.oclocInvoke(
        len(argv), (c_char_p * len(argv))(*argv), 1, *source, *no_headers, *outputs
    )
    try:
        return status, {
            names[i].decode(): ctypes.string_at(blobs[i], sizes[i]) for i in range(count.value)
        }
    finally:
        library.oclocFreeOutput(*outputs)


if __name__ == "__main__":
    name, *request = marshal.load(sys.stdin.buffer)
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # the compiler may print
        marshal.dump(invoke(ctypes.CDLL(name), *request), answer)
    os._exit(0)  # its destructors only take time
