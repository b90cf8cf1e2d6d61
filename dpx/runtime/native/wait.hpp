// A wait that Ctrl-C can end.
//
// SYCL's waits cannot be interrupted, and polling is no substitute: on the CPU device the waiting
// thread runs its share of the kernel, so polling loses a core. The main thread therefore polls
// for a moment only, then has a helper thread do the real wait and sleeps in slices.
#pragma once

#include <sys/syscall.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "order.hpp"

namespace dpx_runtime {

class Waiter {
  public:
    static std::shared_ptr<Waiter> start(std::function<void()> job) {
        auto self = std::exchange(spare(), nullptr);
        if (!self) {
            self = std::make_shared<Waiter>();
            std::thread([self] { self->serve(); }).detach();
        }
        self->tell([&] { self->job_ = std::move(job); });
        return self;
    }

    // True when the job is over; its exception, if any, is thrown here.
    bool join_for(std::chrono::milliseconds slice) {
        std::unique_lock lock(mutex_);
        if (!changed_.wait_for(lock, slice, [&] { return !job_; })) return false;
        if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
        return true;
    }

    // An idle waiter is kept for the next wait. An abandoned one ends with its job.
    static void dismiss(std::shared_ptr<Waiter> self) {
        std::lock_guard lock(self->mutex_);
        if (!self->job_ && !self->error_ && !spare()) {
            spare() = self;
        } else {
            self->dismissed_ = true;
            self->changed_.notify_all();
        }
    }

  private:
    // Only the main thread touches this.
    static std::shared_ptr<Waiter> &spare() {
        static auto &waiter = *new std::shared_ptr<Waiter>;
        return waiter;
    }

    template <class Change> void tell(Change change) {
        {
            std::lock_guard lock(mutex_);
            change();
        }
        changed_.notify_all();
    }

    void serve() {
        for (;;) {
            {
                std::unique_lock lock(mutex_);
                changed_.wait(lock, [&] { return job_ || dismissed_; });
                if (!job_) return;
            }
            std::exception_ptr error;
            try {
                InFlight counted;
                job_();
            } catch (...) {
                error = std::current_exception();
            }
            tell([&] {
                job_ = nullptr;
                error_ = error;
            });
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::function<void()> job_;
    std::exception_ptr error_;
    bool dismissed_ = false;
};

class Wait {
  public:
    Wait(const sycl::event &event, bool on_cpu) : event_(event), on_cpu_(on_cpu) {}
    explicit Wait(QueueState *queue)
        : queue_(queue->shared_from_this()), on_cpu_(queue->place->is_cpu) {}

    ~Wait() {
        if (waiter_) Waiter::dismiss(std::move(waiter_));
    }

    // Called without the GIL until it returns true; signals are handled between the calls.
    bool step() {
        InFlight counted;
        if (!waiter_) {
            if (!in_main_thread() || poll()) {
                queue_ ? queue_->queue.wait() : event_->wait();
                return true;
            }
            if (queue_)
                waiter_ = Waiter::start([queue = queue_->queue]() mutable { queue.wait(); });
            else
                waiter_ = Waiter::start([event = *event_]() mutable { event.wait(); });
        }
        return waiter_->join_for(std::chrono::milliseconds(50));
    }

  private:
    static bool in_main_thread() {
        static thread_local const bool is_main = syscall(SYS_gettid) == getpid();
        return is_main;
    }

    bool poll() const {
        using clock = std::chrono::steady_clock;
        const auto deadline = clock::now() + std::chrono::microseconds(on_cpu_ ? 25 : 5000);
        do {
            if (queue_ ? queue_->is_empty() : is_complete(*event_)) return true;
        } while (clock::now() < deadline);
        return false;
    }

    std::optional<sycl::event> event_;
    std::shared_ptr<QueueState> queue_;
    bool on_cpu_;
    std::shared_ptr<Waiter> waiter_;
};

} // namespace dpx_runtime
