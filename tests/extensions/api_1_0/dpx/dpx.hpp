// Arrays, memory and ordered submission for C++, over the C API.
//
// Include dpx/pybind11.hpp or dpx/nanobind.hpp, which add the casters. Everything here takes the
// GIL when it needs it, so it may be used with or without it, unless its comment says otherwise.
#pragma once

#include "detail/dtypes.hpp"
#include "detail/python.hpp"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace DPX_NAMESPACE {
namespace detail {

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

// One open view, shared by the copies of a dpx::array so that copying needs no GIL.
struct open_view {
    open_view(PyObject *object, int typenum, int access) {
        init();
        checked(dpx_view_open(object, typenum, access, &view));
        bound = !(view.flags & DPX_HOST_ARRAY);
    }
    open_view(const open_view &) = delete;

    ~open_view() {
        if (!Py_IsInitialized()) return;
        with_gil gil;
        if (dpx_view_close(&view) < 0) PyErr_WriteUnraisable(nullptr);
    }

    void bind(PyObject *queue) {
        checked(dpx_view_bind(&view, queue));
        bound = true;
    }

    const DpxView &on_device() {
        if (!bound) {
            with_gil gil;
            bind(nullptr);
        }
        return view;
    }

    DpxView view;
    // False for a NumPy array until its pointer is wanted, and again after a submission has
    // written it back: binding anew is how dpx learns that it may change once more.
    std::atomic<bool> bound;
};

} // namespace detail

/// A shape or strides, from `{rows, columns}` of any integer types or from a vector.
struct extents : std::vector<Py_ssize_t> {
    template <class... Ints, std::enable_if_t<(std::is_integral_v<Ints> && ...), int> = 0>
    extents(Ints... values) : vector{static_cast<Py_ssize_t>(values)...} {}
    template <class Int>
    extents(const std::vector<Int> &values) : vector(values.begin(), values.end()) {}
};

/// What dpx::array and dpx::memory share. Copies refer to the same object and keep it alive.
class operand {
  public:
    /// The queue that the data belongs to. A NumPy array has the first it is used with, and takes
    /// the default queue if `queue()` or `data()` is called before that.
    sycl::queue queue() const {
        PyObject *queue = state().on_device().queue;
        detail::with_gil gil;
        return detail::unwrap<sycl::queue>(queue);
    }

    /// Makes `data()` usable on `queue`, or throws. dpx::submit does this itself.
    void bind(const sycl::queue &queue) const {
        detail::with_gil gil;
        state().bind(detail::wrapper_of(queue).get());
    }

    /// Blocks until no work is pending, for code that does not go through dpx::submit.
    void wait() const {
        detail::with_gil gil;
        detail::checked(dpx_wait(view().handle));
    }

    std::size_t size() const { return view().size; }

    /// The Python object, borrowed.
    PyObject *ptr() const { return view().object; }

  protected:
    operand() = default;
    operand(const operand &other, int access) : state_(other.state_), access_(access) {}
    operand(PyObject *object, int typenum, int access) : access_(access) {
        detail::with_gil gil;
        state_ = std::make_shared<detail::open_view>(object, typenum, access);
    }

    detail::open_view &state() const {
        if (!state_) throw std::logic_error("this dpx::array or dpx::memory refers to nothing");
        return *state_;
    }
    const DpxView &view() const { return state().view; }

  private:
    template <class Launch>
    friend sycl::event enqueue(const sycl::queue &, const std::vector<operand> &, Launch &&);

    std::shared_ptr<detail::open_view> state_;
    int access_ = DPX_READ;
};

/// A checked view of an array of dpx, dpctl or NumPy. `array<const T>` only reads, and so also
/// takes read-only arrays. `array<void>` and `array<const void>` take every dtype.
template <class T> class array : public operand {
  public:
    array() = default;

    /// Throws TypeError for another dtype or type, and ValueError for a read-only array.
    explicit array(PyObject *object)
        : operand(object, typenum_of<T>, std::is_const_v<T> ? DPX_READ : DPX_WRITE) {}

    /// `array<T>` converts to `array<const T>`.
    template <class U, std::enable_if_t<std::is_same_v<const U, T> && !std::is_const_v<U>, int> = 0>
    array(const array<U> &other) : operand(other, DPX_READ) {}

    /// The first element, for the device. Capture this in a kernel, not the array.
    T *data() const { return static_cast<T *>(state().on_device().data); }

    int ndim() const { return view().ndim; }
    int typenum() const { return view().typenum; }
    std::size_t itemsize() const { return view().itemsize; }
    extents shape() const { return std::vector<Py_ssize_t>(view().shape, view().shape + ndim()); }
    std::size_t shape(int axis) const { return view().shape[checked_axis(axis)]; }
    /// In elements; may be zero or negative.
    std::ptrdiff_t stride(int axis) const { return view().strides[checked_axis(axis)]; }
    bool is_c_contiguous() const { return view().flags & DPX_C_CONTIGUOUS; }
    bool is_f_contiguous() const { return view().flags & DPX_F_CONTIGUOUS; }

  private:
    int checked_axis(int axis) const {
        if (axis < -ndim() || axis >= ndim())
            throw std::out_of_range("axis " + std::to_string(axis) +
                                    " is out of bounds for an array of " + std::to_string(ndim()) +
                                    " dimensions");
        return axis < 0 ? axis + ndim() : axis;
    }
};

/// A writable USM memory object of dpx or dpctl. `size()` counts bytes.
class memory : public operand {
  public:
    memory() = default;
    explicit memory(PyObject *object) : operand(object, DPX_MEMORY_BYTES, DPX_WRITE) {}
    void *data() const { return view().data; }
};

/// What keeps wrapped memory valid: a Python object, or a `std::shared_ptr` whose deleter frees it.
/// It is let go, with the GIL held, once the last view is gone and all recorded work is over.
class owner {
  public:
    owner(PyObject *object) {
        detail::with_gil gil;
        Py_XINCREF(object);
        object_.reset(object, detail::decref_anywhere);
    }

    template <class T> owner(std::shared_ptr<T> pointer) {
        using held = std::shared_ptr<const void>;
        detail::with_gil gil;
        auto copy = std::make_unique<held>(std::move(pointer));
        auto capsule = detail::checked(PyCapsule_New(copy.get(), nullptr, [](PyObject *self) {
            delete static_cast<held *>(PyCapsule_GetPointer(self, nullptr));
        }));
        copy.release();
        object_.reset(capsule.release(), detail::decref_anywhere);
    }

    PyObject *ptr() const { return object_.get(); }

  private:
    std::shared_ptr<PyObject> object_;
};

namespace detail {

// Calls a constructor of the C API with the queue's Python wrapper, and opens its result.
template <class Result, class Make, class... Args>
Result create(Make make, const sycl::queue &queue, Args... args) {
    with_gil gil;
    return Result(checked(make(wrapper_of(queue).get(), args...)).get());
}

} // namespace detail

/// A new, uninitialised, C-contiguous dpx array.
template <class T>
array<T> empty(const sycl::queue &queue, const extents &shape,
               sycl::usm::alloc kind = sycl::usm::alloc::device) {
    return detail::create<array<T>>(dpx_array_new, queue, typenum_of<T>, int(shape.size()),
                                    shape.data(), int(kind));
}

/// A new, uninitialised dpx memory object.
inline memory allocate(const sycl::queue &queue, std::size_t nbytes,
                       sycl::usm::alloc kind = sycl::usm::alloc::device) {
    return detail::create<memory>(dpx_memory_new, queue, Py_ssize_t(nbytes), int(kind));
}

/// A dpx array over USM that `keeper` keeps valid; read-only if `T` is const. `strides` counts
/// elements, and is C order when left out.
template <class T>
array<T> wrap(const sycl::queue &queue, T *data, const extents &shape, const owner &keeper,
              const extents &strides = {}) {
    if (!strides.empty() && strides.size() != shape.size())
        throw std::invalid_argument("got " + std::to_string(strides.size()) + " strides for " +
                                    std::to_string(shape.size()) + " dimensions");
    return detail::create<array<T>>(
        dpx_array_from_pointer, queue, const_cast<std::remove_const_t<T> *>(data), typenum_of<T>,
        int(shape.size()), shape.data(), strides.empty() ? nullptr : strides.data(),
        std::is_const_v<T> ? DPX_READ : DPX_WRITE, keeper.ptr());
}

/// dpx::submit for a library call: `launch` takes the events to depend on, and returns its own.
template <class Launch>
sycl::event enqueue(const sycl::queue &queue, const std::vector<operand> &operands,
                    Launch &&launch) {
    using namespace detail;
    with_gil gil;
    reference wrapper = wrapper_of(queue);
    std::vector<sycl::event> depends;
    for (const operand &each : operands) {
        each.state().bind(wrapper.get());
        reference events =
            checked(dpx_pending_events(wrapper.get(), each.view().handle, each.access_));
        for (Py_ssize_t i = 0; i < PyList_Size(events.get()); ++i)
            depends.push_back(unwrap<sycl::event>(PyList_GetItem(events.get(), i)));
    }
    sycl::event done = [&] {
        without_gil released; // a kernel's first launch compiles it
        return launch(std::as_const(depends));
    }();
    try {
        reference event = wrapper_of(done);
        for (const operand &each : operands) {
            checked(dpx_record_event(wrapper.get(), event.get(), each.view().handle, each.access_));
            if (each.view().flags & DPX_HOST_ARRAY) each.state().bound = false;
        }
    } catch (...) {
        without_gil released;
        done.wait(); // nothing else now keeps the operands alive for it
        throw;
    }
    return done;
}

/// Submits a command group after the work pending on `operands`, records it on them, and keeps
/// their memory alive until it is over. It waits only if an operand is NumPy's or dpctl's.
/// `group` runs at once, without the GIL.
template <class Group>
sycl::event submit(sycl::queue queue, const std::vector<operand> &operands, Group &&group) {
    return enqueue(queue, operands, [&](const std::vector<sycl::event> &depends) {
        return queue.submit([&](sycl::handler &handler) {
            handler.depends_on(depends);
            group(handler);
        });
    });
}

/// Holds `keeper` until `event`, which was submitted to `queue`, is over.
inline void keep_alive(const sycl::queue &queue, const sycl::event &event, const owner &keeper) {
    using namespace detail;
    with_gil gil;
    checked(dpx_keep_alive(wrapper_of(queue).get(), wrapper_of(event).get(), keeper.ptr()));
}

} // namespace DPX_NAMESPACE
