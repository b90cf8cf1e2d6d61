// Large copies between plain host memory and a discrete GPU.
//
// The GPU reaches only pinned memory at the speed of its bus. A driver gets plain memory there with
// one thread, which is several times slower, and slower still where it must fault pages in. Here
// several threads each carry pieces through two pinned slots: the GPU copies one while the thread
// copies the other.
#pragma once

#include <sched.h>

#include <future>

#include "wait.hpp"

namespace dpx_runtime {

class Staging {
  public:
    // A piece outweighs its submit, and is one huge page. Eight threads come near the bus's speed.
    static constexpr size_t PIECE = 2 << 20, MOST_THREADS = 8;

    // Null where the driver's own copy is as good. It needs the GIL.
    static Staging *choose(const Place &place, const void *host, size_t nbytes) {
        static auto &all = *new std::unordered_map<const Place *, Staging>;
        if (nbytes < 4 * PIECE) return nullptr; // on an H200, starting threads costs more
        const char *forced = std::getenv("DPX_COPY_NUMPY");
        if (!forced || std::strcmp(forced, "1") != 0)
            if (place.device.get_info<sycl::info::device::host_unified_memory>()) return nullptr;
        if (sycl::get_pointer_type(host, place.context) != sycl::usm::alloc::unknown)
            return nullptr;
        return &all.try_emplace(&place, place).first->second;
    }

    // Its own queue never holds a kernel, so one transfer cannot keep the next waiting for long.
    explicit Staging(const Place &place)
        : queue_(place.context, place.device, note_failures, sycl::property::queue::in_order()),
          on_cpu_(place.is_cpu) {}

    // Returns when the copy is over; false if nothing was copied, for want of pinned memory.
    bool copy(void *dest, const void *source, size_t nbytes, bool to_host) {
        InFlight counted;
        const std::lock_guard turn(mutex_);
        if (!slots_) slots_ = sycl::malloc_host<char>(2 * MOST_THREADS * PIECE, queue_);
        if (!slots_) return false;
        // Pieces end where huge pages do, so that no two threads fault the same one in.
        const size_t skew = to_host ? reinterpret_cast<uintptr_t>(dest) % PIECE : 0;
        Transfer transfer{(char *)dest, (const char *)source, nbytes, skew, to_host};
        std::vector<std::future<void>> helpers;
        const size_t threads = std::min({MOST_THREADS, cores(), nbytes / PIECE});
        // Where no thread can be started, the call is deferred, and then finds nothing left to do.
        for (size_t number = 1; number < threads; ++number)
            helpers.push_back(std::async([&, number] { carry(transfer, number); }));
        carry(transfer, 0);
        for (auto &helper : helpers)
            helper.get();
        queue_.throw_asynchronous();
        return true;
    }

  private:
    struct Transfer {
        char *dest;
        const char *source;
        size_t nbytes, skew;
        bool to_host;
        std::atomic<size_t> taken{0};
    };

    // A piece on its way. The GPU is done with it before it goes, even if there was an error.
    struct Piece {
        char *slot;
        bool on_cpu;
        size_t start = 0, size = 0;
        std::optional<sycl::event> moved;

        void wait() { Goal(*std::exchange(moved, std::nullopt), on_cpu).reach(); }
        ~Piece() {
            try {
                if (moved) wait();
            } catch (...) { // the first error is already on its way
            }
        }
    };

    static size_t cores() {
        cpu_set_t allowed;
        return sched_getaffinity(0, sizeof allowed, &allowed) ? MOST_THREADS : CPU_COUNT(&allowed);
    }

    void carry(Transfer &transfer, size_t thread) {
        auto &[dest, source, nbytes, skew, to_host, taken] = transfer;
        char *const own = slots_ + 2 * thread * PIECE;
        Piece pieces[2] = {{own, on_cpu_}, {own + PIECE, on_cpu_}};
        size_t turn = 0;
        do {
            Piece &piece = pieces[turn++ % 2];
            if (piece.moved) {
                piece.wait();
                if (to_host) std::memcpy(dest + piece.start, piece.slot, piece.size);
            }
            const size_t first = taken.fetch_add(PIECE);
            if (first >= skew + nbytes) continue;
            piece.start = std::max(first, skew) - skew;
            piece.size = std::min(first + PIECE - skew, nbytes) - piece.start;
            if (!to_host) std::memcpy(piece.slot, source + piece.start, piece.size);
            piece.moved = to_host ? queue_.memcpy(piece.slot, source + piece.start, piece.size)
                                  : queue_.memcpy(dest + piece.start, piece.slot, piece.size);
        } while (pieces[0].moved || pieces[1].moved);
    }

    sycl::queue queue_;
    bool on_cpu_;
    std::mutex mutex_;
    char *slots_ = nullptr;
};

} // namespace dpx_runtime
