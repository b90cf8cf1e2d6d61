// dpx::array: its layout, its casts and its views.
#pragma once

#include "dtypes.hpp"
#include "operand.hpp"

#include <algorithm>
#include <limits>
#include <optional>

namespace DPX_NAMESPACE {

/// A shape or strides, from `{rows, columns}` of any integer types or from a vector.
struct extents : std::vector<Py_ssize_t> {
    template <class... Ints, std::enable_if_t<(std::is_integral_v<Ints> && ...), int> = 0>
    extents(Ints... values) : vector{static_cast<Py_ssize_t>(values)...} {}
    template <class Int>
    extents(const std::vector<Int> &values) : vector(values.begin(), values.end()) {}
};

namespace detail {

inline std::string text_of(const extents &shape) {
    std::string text;
    for (Py_ssize_t extent : shape)
        text += (text.empty() ? "" : ", ") + std::to_string(extent);
    return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

// The strides of an array when it is broadcast to the shape `wanted`.
inline extents broadcast_strides(const DpxView &view, const extents &wanted) {
    const int added = int(wanted.size()) - view.ndim;
    extents strides = std::vector<Py_ssize_t>(wanted.size());
    for (int axis = 0; axis < view.ndim; ++axis) {
        if (added < 0 || (view.shape[axis] != 1 && view.shape[axis] != wanted[added + axis]))
            throw std::invalid_argument(
                "cannot broadcast an array of shape " +
                text_of(std::vector<Py_ssize_t>(view.shape, view.shape + view.ndim)) + " to " +
                text_of(wanted));
        strides[added + axis] = view.shape[axis] == 1 ? 0 : view.strides[axis];
    }
    return strides;
}

// The pointer to give the C API for strides, of which none stand for C order.
inline const Py_ssize_t *strides_or_null(const extents &shape, const extents &strides) {
    if (!strides.empty() && strides.size() != shape.size())
        throw std::invalid_argument("got " + std::to_string(strides.size()) + " strides for " +
                                    std::to_string(shape.size()) + " dimensions");
    return strides.empty() ? nullptr : strides.data();
}

// `U`, made const if `T` is.
template <class T, class U> using const_like = std::conditional_t<std::is_const_v<T>, const U, U>;

} // namespace detail

/// A checked view of an array of dpx, dpctl or NumPy, or of any with DLPack. `array<const T>` only
/// reads, and so also takes read-only arrays. `array<void>` and `array<const void>` take every
/// dtype.
template <class T> class array : public operand {
  public:
    using value_type = std::remove_const_t<T>;

    array() = default;

    /// Throws TypeError for another dtype or type, and ValueError for a read-only array.
    explicit array(PyObject *object) : operand(object, typenum_of<T>, detail::access_to<T>) {}

    /// `array<T>` converts to `array<const T>`.
    template <class U, std::enable_if_t<std::is_same_v<const U, T> && !std::is_const_v<U>, int> = 0>
    array(const array<U> &other) : array(detail::inside::shared(other)) {}

    /// The same array, known to hold `U`, or anything for `void`; TypeError if it does not. The
    /// result only reads if this does.
    template <class U> array<detail::const_like<T, U>> as() const {
        if (!std::is_void_v<U> && typenum() != typenum_of<U>)
            detail::refuse_dtype({typenum_of<U>}, typenum());
        return detail::inside::make<array<detail::const_like<T, U>>>(detail::inside::shared(*this));
    }

    /// The first element, for the device. Capture this in a kernel, not the array.
    T *data() const { return static_cast<T *>(state().on_device().data); }

    int ndim() const { return view().ndim; }
    int typenum() const { return view().typenum; }
    std::size_t itemsize() const { return view().itemsize; }
    extents shape() const { return std::vector<Py_ssize_t>(view().shape, view().shape + ndim()); }
    std::size_t shape(int axis) const { return view().shape[checked_axis(axis)]; }
    /// In elements; may be zero or negative.
    std::ptrdiff_t stride(int axis) const { return view().strides[checked_axis(axis)]; }
    extents strides() const {
        return std::vector<Py_ssize_t>(view().strides, view().strides + ndim());
    }
    bool is_c_contiguous() const { return view().flags & DPX_C_CONTIGUOUS; }
    bool is_f_contiguous() const { return view().flags & DPX_F_CONTIGUOUS; }

    /// A view with any layout inside this array's. `strides` and `offset` count elements; no
    /// strides mean C order. Like every view, it is read-only in Python too if `T` is const.
    array as_strided(const extents &shape, const extents &strides = {},
                     std::ptrdiff_t offset = 0) const {
        const DpxView *whole = &view();
        const Py_ssize_t *steps = detail::strides_or_null(shape, strides);
        detail::with_gil gil;
        return array(detail::shared_view::open([&](DpxView *part) {
            int status = dpx_view_part(whole, offset, int(shape.size()), shape.data(), steps,
                                       detail::access_to<T>, part);
            return status < 0 ? -1 : 1;
        }));
    }

    /// Python's `start:stop:step` along one axis. `{}` leaves a bound out.
    array slice(int axis, std::optional<std::ptrdiff_t> start,
                std::optional<std::ptrdiff_t> stop = {}, std::ptrdiff_t step = 1) const {
        constexpr Py_ssize_t far = std::numeric_limits<Py_ssize_t>::max();
        if (step == 0) throw std::invalid_argument("a slice's step cannot be zero");
        axis = checked_axis(axis);
        extents sizes = shape(), steps = strides();
        Py_ssize_t first = start.value_or(step < 0 ? far : 0);
        Py_ssize_t end = stop.value_or(step < 0 ? -far : far);
        sizes[axis] = PySlice_AdjustIndices(sizes[axis], &first, &end, std::max(step, -far));
        if (sizes[axis] > 1) steps[axis] *= step;
        return as_strided(sizes, steps, sizes[axis] ? first * stride(axis) : 0);
    }

    /// The elements at one index of an axis, without that axis. `index` may be negative.
    array select(int axis, std::ptrdiff_t index) const {
        axis = checked_axis(axis);
        extents sizes = shape(), steps = strides();
        if (index < -sizes[axis] || index >= sizes[axis])
            throw std::out_of_range("index " + std::to_string(index) +
                                    " is out of bounds for axis " + std::to_string(axis) +
                                    " of shape " + detail::text_of(sizes));
        const std::ptrdiff_t offset = (index < 0 ? index + sizes[axis] : index) * steps[axis];
        sizes.erase(sizes.begin() + axis);
        steps.erase(steps.begin() + axis);
        return as_strided(sizes, steps, offset);
    }

    /// The axes in the order given, or reversed.
    array transpose(const std::vector<int> &axes = {}) const {
        extents sizes, steps;
        std::vector<bool> seen(ndim());
        for (int i = 0; i < (axes.empty() ? ndim() : int(axes.size())); ++i) {
            const int axis = axes.empty() ? ndim() - 1 - i : checked_axis(axes[i]);
            seen[axis] = true;
            sizes.push_back(shape(axis));
            steps.push_back(stride(axis));
        }
        if (sizes.size() != seen.size() || std::count(seen.begin(), seen.end(), false))
            throw std::invalid_argument("the axes " + detail::text_of(axes) +
                                        " must name each of " + std::to_string(ndim()) + " once");
        return as_strided(sizes, steps);
    }

    /// A C-contiguous array in another shape of the same size. It never copies.
    array reshape(const extents &sizes) const {
        if (!is_c_contiguous())
            throw std::invalid_argument("only a C-contiguous array can be reshaped without a copy");
        Py_ssize_t count = 1;
        bool fits = true;
        for (Py_ssize_t extent : sizes)
            fits &= extent >= 0 && !__builtin_mul_overflow(count, extent, &count);
        if (!fits || std::size_t(count) != size())
            throw std::invalid_argument("cannot reshape an array of shape " +
                                        detail::text_of(shape()) + " to " + detail::text_of(sizes));
        return as_strided(sizes);
    }

    /// The elements repeated to a larger shape, by NumPy's rules.
    array<const T> broadcast_to(const extents &sizes) const {
        return as<const T>().as_strided(sizes, detail::broadcast_strides(view(), sizes));
    }

  private:
    friend detail::inside;
    explicit array(detail::shared_view state) : operand(std::move(state), detail::access_to<T>) {}

    int checked_axis(int axis) const {
        if (axis < -ndim() || axis >= ndim())
            throw std::out_of_range("axis " + std::to_string(axis) +
                                    " is out of bounds for an array of " + std::to_string(ndim()) +
                                    " dimensions");
        return axis < 0 ? axis + ndim() : axis;
    }
};

/// The shape that several arrays broadcast to, by NumPy's rules; ValueError if there is none.
template <class... Ts> extents broadcast_shape(const array<Ts> &...arrays) {
    extents common;
    for (const extents &shape : {arrays.shape()...}) {
        const extents before = common;
        if (shape.size() > common.size())
            common.insert(common.begin(), shape.size() - common.size(), 1);
        auto extent = common.end() - shape.size();
        for (Py_ssize_t own : shape) {
            if (own != 1 && *extent != 1 && own != *extent)
                throw std::invalid_argument("the shapes " + detail::text_of(before) + " and " +
                                            detail::text_of(shape) + " do not broadcast");
            if (own != 1) *extent = own;
            ++extent;
        }
    }
    return common;
}

} // namespace DPX_NAMESPACE
