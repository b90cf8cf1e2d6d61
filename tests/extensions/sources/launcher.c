/* Lists devices and launches kernels as a compiler would: in C99, with no SYCL header. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <dpx/capi.h>

static PyObject *platforms(PyObject *module, PyObject *unused) { return dpx_get_platforms(); }

static PyObject *devices(PyObject *module, PyObject *platform) {
    return dpx_get_devices(platform == Py_None ? NULL : platform);
}

static PyObject *queue_for(PyObject *module, PyObject *args) {
    const char *filter;
    PyObject *device, *queue;
    if (!PyArg_ParseTuple(args, "z", &filter) || !(device = dpx_select_device(filter))) return NULL;
    queue = dpx_device_queue(device);
    Py_DECREF(device);
    return queue;
}

/* build(queue, source or SPIR-V, options, name) */
static PyObject *build(PyObject *module, PyObject *args) {
    const char *code, *options, *name;
    Py_ssize_t size;
    PyObject *queue, *program, *kernel;
    if (!PyArg_ParseTuple(args, "Os#zz", &queue, &code, &size, &options, &name)) return NULL;
    program = PyBytes_Check(PyTuple_GetItem(args, 1))
                  ? dpx_program_from_spirv(queue, code, size, options)
                  : dpx_program_from_source(queue, code, options);
    if (!program) return NULL;
    kernel = dpx_program_get_kernel(program, name);
    Py_DECREF(program);
    return kernel;
}

/* An address or None, the size of local memory in a list, bytes, or (array, access). */
static int parse_argument(PyObject *item, DpxKernelArg *arg, DpxView *view) {
    PyObject *array;
    int access;
    if (item == Py_None || PyLong_Check(item)) {
        *arg = (DpxKernelArg){DPX_ARG_POINTER, item == Py_None ? NULL : PyLong_AsVoidPtr(item), 0};
    } else if (PyList_Check(item)) {
        *arg = (DpxKernelArg){DPX_ARG_LOCAL, NULL, PyLong_AsSsize_t(PyList_GetItem(item, 0))};
    } else if (PyBytes_Check(item)) {
        *arg = (DpxKernelArg){DPX_ARG_VALUE, PyBytes_AsString(item), PyBytes_Size(item)};
    } else {
        *arg = (DpxKernelArg){DPX_ARG_VIEW, view, 0};
        if (!PyArg_ParseTuple(item, "Oi", &array, &access)) return -1;
        return dpx_view_open(array, DPX_ANY_DTYPE, access, view);
    }
    return 0;
}

static int parse_range(PyObject *sizes, Py_ssize_t *range) {
    return PyArg_ParseTuple(sizes, "|nnnn", &range[0], &range[1], &range[2], &range[3]) ? 0 : -1;
}

/* launch(queue, kernel, up to 8 arguments in a tuple, global range, local range or (), depends) */
static PyObject *launch(PyObject *module, PyObject *args) {
    PyObject *queue, *kernel, *items, *global, *local, *depends = NULL, *event = NULL;
    DpxKernelArg given[8];
    DpxView views[8] = {{0}};
    Py_ssize_t i, count = 0, global_range[4], local_range[4];
    if (!PyArg_ParseTuple(args, "OOOOO|O", &queue, &kernel, &items, &global, &local, &depends) ||
        parse_range(global, global_range) < 0 || parse_range(local, local_range) < 0)
        return NULL;
    while (count < PyTuple_Size(items) &&
           parse_argument(PyTuple_GetItem(items, count), &given[count], &views[count]) == 0)
        ++count;
    if (!PyErr_Occurred())
        event = dpx_launch(queue, kernel, given, count, (int)PyTuple_Size(global), global_range,
                           PyTuple_Size(local) ? local_range : NULL, depends);
    for (i = 0; i < count; ++i)
        if (dpx_view_close(&views[i]) < 0) Py_CLEAR(event);
    return event;
}

static PyMethodDef methods[] = {
    {"platforms", platforms, METH_NOARGS, NULL},  {"devices", devices, METH_O, NULL},
    {"queue_for", queue_for, METH_VARARGS, NULL}, {"build", build, METH_VARARGS, NULL},
    {"launch", launch, METH_VARARGS, NULL},       {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "launcher", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit_launcher(void) {
    return import_dpx() < 0 ? NULL : PyModule_Create(&definition);
}
