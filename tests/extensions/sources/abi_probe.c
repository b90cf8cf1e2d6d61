/* Shows the tests what a set of dpx headers says, and reaches the calls that no example makes.
 * It is valid C and C++. With LAZY it never calls import_dpx. */
#include <Python.h>

#include <dpx/capi.h>

#include <stddef.h>

#define FIELD(name) #name, (Py_ssize_t)offsetof(DpxView, name)

static PyObject *view_layout(PyObject *module, PyObject *unused) {
    return Py_BuildValue("{snsnsnsnsnsnsnsnsnsnsnsnsn}", FIELD(data), FIELD(object), FIELD(queue),
                         FIELD(handle), FIELD(size), FIELD(itemsize), FIELD(typenum), FIELD(ndim),
                         FIELD(flags), FIELD(access), FIELD(shape), FIELD(strides), "sizeof",
                         (Py_ssize_t)sizeof(DpxView));
}

static PyObject *types(PyObject *module, PyObject *unused) {
    return Py_BuildValue("[OOOOOOOOOOO]", &PySyclQueueType, &PySyclDeviceType, &PySyclContextType,
                         &PySyclEventType, &PySyclKernelType, &PySyclPlatformType, &Py_MemoryType,
                         &PyMemoryUSMHostType, &PyMemoryUSMDeviceType, &PyMemoryUSMSharedType,
                         &PyUSMArrayType);
}

/* A new Python object around the SYCL object that `object` holds. */
static PyObject *rewrap(PyObject *module, PyObject *object) {
    DpxSyclQueueRef queue;
    if (PyObject_TypeCheck(object, &PySyclDeviceType))
        return dpx_device_from_ref(get_device_ref(object));
    if (PyObject_TypeCheck(object, &PySyclContextType))
        return dpx_context_from_ref(get_context_ref(object));
    if (PyObject_TypeCheck(object, &PySyclEventType))
        return dpx_event_from_ref(get_event_ref(object));
    if (PyObject_TypeCheck(object, &PySyclKernelType))
        return dpx_kernel_from_ref(get_kernel_ref(object));
    queue = get_queue_ref((PySyclQueueObject *)object);
    return queue ? dpx_queue_from_ref(queue) : NULL;
}

static PyObject *pointer(PyObject *module, PyObject *object) {
    void *data = get_usm_pointer(object);
    return data || !PyErr_Occurred() ? PyLong_FromVoidPtr(data) : NULL;
}

/* Copies bytes to new device memory on the default queue, and wraps its second half. */
static PyObject *upload_tail(PyObject *module, PyObject *bytes) {
    Py_ssize_t size = PyBytes_Size(bytes);
    PyObject *queue = NULL, *memory = NULL, *event = NULL, *tail = NULL;
    if (size >= 0 && (queue = dpx_default_queue()) &&
        (memory = dpx_memory_new(queue, size, DPX_USM_DEVICE)) &&
        (event = dpx_memcpy(queue, get_usm_pointer(memory), PyBytes_AsString(bytes), size, NULL)) &&
        dpx_keep_alive(queue, event, bytes) == 0 && dpx_wait(queue) == 0)
        tail = dpx_memory_from_pointer(queue, (char *)get_usm_pointer(memory) + size / 2,
                                       size - size / 2, memory);
    Py_XDECREF(queue);
    Py_XDECREF(memory);
    Py_XDECREF(event);
    return tail;
}

static PyMethodDef methods[] = {
    {"view_layout", view_layout, METH_NOARGS, NULL},
    {"types", types, METH_NOARGS, NULL},
    {"rewrap", rewrap, METH_O, NULL},
    {"pointer", pointer, METH_O, NULL},
    {"upload_tail", upload_tail, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "abi_probe", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit_abi_probe(void) {
#ifndef LAZY
    if (import_dpx() < 0) return NULL;
#endif
    return PyModule_Create(&definition);
}
