// References, the GIL and errors: what the C++ layer needs from Python, for any binding library.
#pragma once

#include "../capi.h"

#include <sycl/sycl.hpp>

#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>

// Hidden, so that extensions built against different releases share no symbol.
#define DPX_NAMESPACE dpx __attribute__((visibility("hidden")))

namespace DPX_NAMESPACE {
namespace detail {

// Holds the GIL for a scope, whether or not the thread had it.
struct with_gil {
    with_gil() : state(PyGILState_Ensure()) {}
    with_gil(const with_gil &) = delete;
    ~with_gil() { PyGILState_Release(state); }
    PyGILState_STATE state;
};

struct without_gil {
    without_gil() : state(PyEval_SaveThread()) {}
    without_gil(const without_gil &) = delete;
    ~without_gil() { PyEval_RestoreThread(state); }
    PyThreadState *state;
};

struct decref {
    void operator()(PyObject *object) const { Py_DECREF(object); }
};

// An owned reference that is dropped with the GIL held.
using reference = std::unique_ptr<PyObject, decref>;

// For what may be dropped on any thread, or after the interpreter has gone.
inline void decref_anywhere(PyObject *object) {
    if (!object || !Py_IsInitialized()) return;
    with_gil gil;
    Py_DECREF(object);
}

} // namespace detail

/// A Python exception on its way through C++. The casters' headers turn it back into the original.
class python_error : public std::exception {
  public:
    /// Takes over the error that is set. Needs the GIL.
    python_error() {
        PyObject *type, *value, *trace;
        PyErr_Fetch(&type, &value, &trace);
        PyErr_NormalizeException(&type, &value, &trace);
        if (trace) PyException_SetTraceback(value, trace);
        Py_XDECREF(type);
        Py_XDECREF(trace);
        value_.reset(value, detail::decref_anywhere);
        detail::reference text(value ? PyObject_Str(value) : nullptr);
        if (const char *utf8 = text ? PyUnicode_AsUTF8(text.get()) : nullptr) message_ = utf8;
        PyErr_Clear();
    }

    const char *what() const noexcept override { return message_.c_str(); }

    /// Sets the error again. Needs the GIL.
    void restore() const {
        if (value_)
            PyErr_SetObject(reinterpret_cast<PyObject *>(Py_TYPE(value_.get())), value_.get());
        else
            PyErr_SetString(PyExc_SystemError, "dpx::python_error thrown with no error set");
    }

  private:
    std::shared_ptr<PyObject> value_;
    std::string message_;
};

namespace detail {

inline int checked(int status) {
    if (status < 0) throw python_error();
    return status;
}

inline reference checked(PyObject *result) {
    if (!result) throw python_error();
    return reference(result);
}

// Sets the Python error for an exception of dpx or SYCL, and throws any other on.
inline void translate(const std::exception_ptr &thrown) {
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const python_error &error) {
        error.restore();
    } catch (sycl::exception &error) {
        dpx_set_sycl_error(reinterpret_cast<DpxSyclExceptionRef>(&error));
    }
}

// Set by the binding library's header when the extension is loaded; taken by the first `init`.
inline std::atomic<void (*)()> register_translator{nullptr};

} // namespace detail

/// Imports dpx, checks its version and registers the exception translator. The first conversion
/// does the same; call it in the module's body so that a mismatch fails the import. Needs the GIL.
inline void init() {
    // No std::call_once: importing releases the GIL, and a second thread would then hold it while
    // it waits for the first.
    if (detail::register_translator.load(std::memory_order_relaxed))
        if (auto registrar = detail::register_translator.exchange(nullptr)) registrar();
    detail::checked(import_dpx());
}

namespace detail {

[[noreturn]] inline void throw_type_error(const std::string &message) {
    with_gil gil;
    init();
    PyErr_SetString(PyExc_TypeError, message.c_str());
    throw python_error();
}

template <class T> struct sycl_class;

#define DPX_SYCL_CLASS(type, number, python_name)                                                  \
    template <> struct sycl_class<sycl::type> {                                                    \
        static constexpr int cls = number;                                                         \
        static constexpr char name[] = python_name;                                                \
    }
DPX_SYCL_CLASS(queue, DPX_CLASS_QUEUE, "dpx.SyclQueue");
DPX_SYCL_CLASS(device, DPX_CLASS_DEVICE, "dpx.SyclDevice");
DPX_SYCL_CLASS(context, DPX_CLASS_CONTEXT, "dpx.SyclContext");
DPX_SYCL_CLASS(event, DPX_CLASS_EVENT, "dpx.SyclEvent");
DPX_SYCL_CLASS(kernel, DPX_CLASS_KERNEL, "dpx.program.SyclKernel");
#undef DPX_SYCL_CLASS

template <class T> const T &unwrap(PyObject *object) {
    void *ref = dpx_get_ref(object, sycl_class<T>::cls);
    if (!ref) throw python_error();
    return *static_cast<const T *>(ref);
}

template <class T> reference wrapper_of(const T &value) {
    init();
    return checked(dpx_from_ref(&value, sycl_class<T>::cls));
}

} // namespace detail

} // namespace DPX_NAMESPACE
