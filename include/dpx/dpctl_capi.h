/* dpctl's C names over dpx/capi.h, for its classes and for listing platforms.
 *
 * Unlike dpctl's, every call needs the GIL, and a failure leaves a Python error set.
 */
#ifndef DPX_DPCTL_CAPI_H
#define DPX_DPCTL_CAPI_H

#include "capi.h"

#define import_dpctl import_dpx

typedef DpxSyclQueueRef DPCTLSyclQueueRef;
typedef DpxSyclDeviceRef DPCTLSyclDeviceRef;
typedef DpxSyclContextRef DPCTLSyclContextRef;
typedef DpxSyclEventRef DPCTLSyclEventRef;

#define SyclQueue_GetQueueRef get_queue_ref
#define SyclDevice_GetDeviceRef get_device_ref
#define SyclContext_GetContextRef get_context_ref
#define SyclEvent_GetEventRef get_event_ref
#define Memory_GetUsmPointer get_usm_pointer

#define SyclQueue_Make(ref) ((PySyclQueueObject *)dpx_queue_from_ref(ref))
#define SyclDevice_Make(ref) ((PySyclDeviceObject *)dpx_device_from_ref(ref))
#define SyclContext_Make(ref) ((PySyclContextObject *)dpx_context_from_ref(ref))
#define SyclEvent_Make(ref) ((PySyclEventObject *)dpx_event_from_ref(ref))

/* A platform is a dpx.SyclPlatform, and a vector of them a list. */
typedef PyObject *DPCTLSyclPlatformRef;
typedef PyObject *DPCTLPlatformVectorRef;

#define DPCTLPlatform_GetPlatforms dpx_get_platforms
#define DPCTLPlatformVector_Size PyList_Size
#define DPCTLPlatformVector_GetAt PySequence_GetItem
#define DPCTLPlatformVector_Delete Py_DecRef
#define DPCTLPlatform_Delete Py_DecRef

/* What SyclPlatform.describe gives, to be freed with DPCTLCString_Delete. */
static inline const char *DPCTLPlatformMgr_GetInfo(DPCTLSyclPlatformRef platform,
                                                   size_t verbosity) {
    PyObject *text = PyObject_CallMethod(platform, "describe", "n", (Py_ssize_t)verbosity);
    const char *borrowed = text ? PyUnicode_AsUTF8(text) : NULL;
    char *copy = borrowed ? strdup(borrowed) : NULL;
    if (borrowed && !copy) PyErr_NoMemory();
    Py_XDECREF(text);
    return copy;
}

static inline void DPCTLCString_Delete(const char *text) { free((void *)text); }

#endif
