# CMake writes _built.py: the runtime that the extension modules were compiled against.

LIBSYCL: str
RELEASE: str
