/* numpy.roll for a contiguous vector of any dtype, in plain C: two copies on the array's queue,
 * ordered against its other work. It needs no SYCL header and links no library. */
#include <Python.h>

#include <dpx/capi.h>

/* Starts to copy `count` elements, after the work pending on both arrays, and records it. */
static int copy(DpxView *to, Py_ssize_t to_index, DpxView *from, Py_ssize_t from_index,
                Py_ssize_t count) {
    PyObject *queue = from->queue, *depends, *more = NULL, *event = NULL;
    Py_ssize_t size = from->itemsize;
    int ok = (depends = dpx_pending_events(queue, from->handle, DPX_READ)) &&
             (more = dpx_pending_events(queue, to->handle, DPX_WRITE)) &&
             PyList_SetSlice(depends, 0, 0, more) == 0 &&
             (event = dpx_memcpy(queue, (char *)to->data + to_index * size,
                                 (char *)from->data + from_index * size, count * size, depends)) &&
             dpx_record_event(queue, event, to->handle, DPX_WRITE) == 0 &&
             dpx_record_event(queue, event, from->handle, DPX_READ) == 0;
    Py_XDECREF(depends);
    Py_XDECREF(more);
    Py_XDECREF(event);
    return ok ? 0 : -1;
}

static PyObject *rolled(DpxView *in, Py_ssize_t shift) {
    Py_ssize_t n = in->size;
    PyObject *result;
    DpxView out;
    if (in->ndim != 1 || !(in->flags & DPX_C_CONTIGUOUS))
        return PyErr_Format(PyExc_ValueError, "expected a contiguous vector");
    if (dpx_view_bind(in, NULL) < 0) return NULL; /* gives a NumPy array its queue and pointer */
    result = dpx_array_new(in->queue, in->typenum, 1, &n, DPX_USM_DEVICE);
    if (!result || n == 0) return result;
    shift %= n;
    if (shift < 0) shift += n;
    if (dpx_view_open(result, in->typenum, DPX_WRITE, &out) < 0 ||
        copy(&out, shift, in, 0, n - shift) < 0 || copy(&out, 0, in, n - shift, shift) < 0)
        Py_CLEAR(result);
    dpx_view_close(&out);
    return result;
}

static PyObject *roll(PyObject *module, PyObject *args) {
    PyObject *array, *result;
    Py_ssize_t shift;
    DpxView in;
    (void)module;
    if (!PyArg_ParseTuple(args, "On:roll", &array, &shift)) return NULL;
    if (dpx_view_open(array, DPX_ANY_DTYPE, DPX_READ, &in) < 0) return NULL;
    result = rolled(&in, shift);
    dpx_view_close(&in); /* only a view that was opened for writing can fail to close */
    return result;
}

static PyObject *synchronize(PyObject *module, PyObject *object) {
    (void)module;
    return dpx_wait(object) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"roll", roll, METH_VARARGS, "roll(x, shift): start numpy.roll on the array's device."},
    {"synchronize", synchronize, METH_O, "Wait for a queue, an event or an array."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "c_roll", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit_c_roll(void) {
    return import_dpx() < 0 ? NULL : PyModule_Create(&definition);
}
