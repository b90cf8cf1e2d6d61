// New arrays and memory objects, and those over memory that is already there.
#pragma once

#include "array.hpp"

namespace DPX_NAMESPACE {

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

/// The same, with a dtype that is known only at run time.
inline array<void> empty(const sycl::queue &queue, const extents &shape, int typenum,
                         sycl::usm::alloc kind = sycl::usm::alloc::device) {
    return detail::create<array<void>>(dpx_array_new, queue, typenum, int(shape.size()),
                                       shape.data(), int(kind));
}

/// A new, uninitialised, C-contiguous array with the shape, queue and kind of memory of `like`.
template <class T> array<void> empty_like(const array<T> &like, int typenum) {
    const sycl::queue queue = like.queue();
    const DpxView &view = detail::inside::state(like).view;
    auto kind = view.flags & DPX_HOST_ARRAY
                    ? sycl::usm::alloc::unknown
                    : sycl::get_pointer_type(view.data, queue.get_context());
    return empty(queue, like.shape(), typenum,
                 kind == sycl::usm::alloc::unknown ? sycl::usm::alloc::device : kind);
}

/// The same, with the dtype of `like`, or with `U` as in `empty_like<bool>(x)`.
template <class U = void, class T> auto empty_like(const array<T> &like) {
    if constexpr (std::is_void_v<U>)
        return dpx::empty_like(like, like.typenum()).template as<std::remove_const_t<T>>();
    else
        return dpx::empty_like(like, typenum_of<U>).template as<U>();
}

/// A new, uninitialised dpx memory object.
inline memory allocate(const sycl::queue &queue, std::size_t nbytes,
                       sycl::usm::alloc kind = sycl::usm::alloc::device) {
    return detail::create<memory>(dpx_memory_new, queue, Py_ssize_t(nbytes), int(kind));
}

/// A dpx array over USM that `keeper` keeps valid; read-only if `T` is const. `strides` counts
/// elements, and is C order when left out. For part of an array, use its own views.
template <class T>
array<T> wrap(const sycl::queue &queue, T *data, const extents &shape, const owner &keeper,
              const extents &strides = {}) {
    return detail::create<array<T>>(
        dpx_array_from_pointer, queue, const_cast<std::remove_const_t<T> *>(data), typenum_of<T>,
        int(shape.size()), shape.data(), detail::strides_or_null(shape, strides),
        detail::access_to<T>, keeper.ptr());
}

/// A dpx memory object over USM that `keeper` keeps valid.
inline memory wrap_memory(const sycl::queue &queue, void *data, std::size_t nbytes,
                          const owner &keeper) {
    return detail::create<memory>(dpx_memory_from_pointer, queue, data, Py_ssize_t(nbytes),
                                  keeper.ptr());
}

/// The same, but read-only.
inline const_memory wrap_memory(const sycl::queue &queue, const void *data, std::size_t nbytes,
                                const owner &keeper) {
    return detail::create<const_memory>(dpx_memory_from_const_pointer, queue, data,
                                        Py_ssize_t(nbytes), keeper.ptr());
}

} // namespace DPX_NAMESPACE
