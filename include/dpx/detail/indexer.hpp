// From a work-item's number to its element in arrays of any rank and strides.
#pragma once

#include "array.hpp"

#include <array>
#include <cstdint>

namespace DPX_NAMESPACE {

/// Walks `N` arrays together, in the C order of the first; the others are broadcast to its shape.
/// Make it on the host and capture it in a kernel, where `at(i)` gives each array's offset from its
/// `data()`, in elements.
///
/// Axes that every array steps through evenly are merged, so contiguous arrays cost a
/// multiplication each. `MaxAxes` bounds those that remain, since a kernel's arguments may total
/// only 1 KiB.
template <std::size_t N, int MaxAxes = 16> class indexer {
  public:
    using offsets = std::array<std::ptrdiff_t, N>;

    template <class T, class... Us>
    explicit indexer(const array<T> &first, const array<Us> &...others) : size_(first.size()) {
        static_assert(1 + sizeof...(Us) == N, "a dpx::indexer<N> takes N arrays");
        const extents shape = first.shape();
        const extents strides[] = {
            first.strides(),
            detail::broadcast_strides(detail::inside::state(others).view, shape)...};
        for (int axis = size_ ? first.ndim() : 0; axis-- > 0;) {
            offsets steps;
            for (std::size_t k = 0; k < N; ++k)
                steps[k] = strides[k][axis];
            if (shape[axis] != 1) add_outer_axis(shape[axis], steps);
        }
    }

    /// The number of elements, which is the range to launch.
    std::size_t size() const { return size_; }

    /// Whether every offset equals the index. A kernel that then does without the indexer is
    /// faster, since the compiler can load neighbouring elements together.
    bool is_contiguous() const {
        const auto &strides = axes_[0].strides;
        return count_ == 0 ||
               (count_ == 1 && std::count(strides, strides + N, 1) == std::ptrdiff_t(N));
    }

    offsets operator()(std::size_t index) const {
        offsets result{};
        walk<0>(index, result);
        return result;
    }

  private:
    // An index below this is divided exactly by a multiplication and a shift within 64 bits.
    static constexpr std::size_t small = std::size_t(1) << 31;

    struct axis {
        std::size_t extent;
        std::uint32_t multiplier, shift;
        std::ptrdiff_t strides[N];
    };

    // Unrolled by recursion: a run-time subscript makes each work-item copy all of `axes_`.
    template <int I>
    __attribute__((always_inline)) void walk(std::size_t index, offsets &result) const {
        const axis &own = axes_[I];
        if constexpr (I + 1 < MaxAxes) {
            if (I + 1 < count_) {
                const std::size_t outer =
                    size_ <= small ? index * own.multiplier >> own.shift : index / own.extent;
                index -= outer * own.extent;
                walk<I + 1>(outer, result);
            }
        }
        add(result, own, index, std::make_index_sequence<N>());
    }

    template <std::size_t... Ks>
    static void add(offsets &result, const axis &own, std::ptrdiff_t steps,
                    std::index_sequence<Ks...>) {
        ((result[Ks] += steps * own.strides[Ks]), ...);
    }

    void add_outer_axis(std::size_t extent, const offsets &strides) {
        bool merges = count_ > 0;
        for (std::size_t k = 0; merges && k < N; ++k)
            merges = strides[k] ==
                     axes_[count_ - 1].strides[k] * std::ptrdiff_t(axes_[count_ - 1].extent);
        if (!merges) {
            if (count_ == MaxAxes)
                throw std::invalid_argument("these arrays have more than " +
                                            std::to_string(MaxAxes) +
                                            " axes that do not merge; pass C-contiguous copies");
            axes_[count_].extent = 1;
            std::copy(strides.begin(), strides.end(), axes_[count_++].strides);
        }
        axis &last = axes_[count_ - 1];
        last.extent *= extent;
        if (size_ > small) return;
        for (last.shift = 31; std::size_t(1) << (last.shift - 31) < last.extent;)
            ++last.shift;
        last.multiplier = ((std::uint64_t(1) << last.shift) + last.extent - 1) / last.extent;
    }

    std::size_t size_;
    int count_ = 0;
    axis axes_[MaxAxes] = {}; // the fastest first
};

template <class... Ts> indexer(const array<Ts> &...) -> indexer<sizeof...(Ts)>;

} // namespace DPX_NAMESPACE
