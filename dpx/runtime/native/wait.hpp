// A wait that Ctrl-C can end.
//
// SYCL's waits cannot be interrupted, and polling is no substitute: on the CPU device the waiting
// thread runs its share of the kernel, so polling loses a core. The main thread therefore polls
// for a moment only, then has a helper thread do the real wait and sleeps in slices. That costs
// more than a small kernel, so work that is known to be brief is waited for directly.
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

inline bool in_main_thread() {
    static thread_local const bool is_main = syscall(SYS_gettid) == getpid();
    return is_main;
}

// What is waited for: an event, or else all of a queue.
//
// The CPU driver has room for one waiting thread. It makes the wait of a second into a task, and
// if that is for an out-of-order queue, the queue's own executor may pick it up and wait for itself
// for ever. So one thread at a time waits in that driver, and the others poll. Extensions take no
// turns, so threads that may run beside theirs always poll an out-of-order queue.
//
// Level Zero's adapters hold a queue's lock all through a wait for the queue. A submit, which
// holds the GIL, would wait for that lock and so stop every thread. There a barrier is waited for.
struct Goal {
    Goal(const sycl::event &awaited, bool maybe_cpu) : event(awaited), on_cpu(maybe_cpu) {}
    Goal(const sycl::event &awaited, const QueueState *on) : Goal(on) {
        event = awaited;
        queue.reset();
    }
    explicit Goal(const QueueState *whole)
        : queue(whole->queue), on_cpu(whole->place->is_cpu),
          polls_only(!whole->in_order && !in_main_thread()),
          by_barrier(whole->place->is_level_zero) {}

    void reach() {
        static std::mutex turn;
        std::unique_lock lock(turn, std::defer_lock);
        for (int tries = 0; on_cpu && (polls_only || !lock.try_lock()); ++tries) {
            if (!event) event = barrier_on(*queue);
            if (is_complete(*event)) return;
            std::this_thread::sleep_for(std::chrono::microseconds(std::min(5 * tries, 1000)));
        }
        if (!queue)
            event->wait();
        else if (by_barrier)
            barrier_on(*queue).wait();
        else
            queue->wait();
    }

    std::optional<sycl::event> event;
    std::optional<sycl::queue> queue;
    bool on_cpu;
    bool polls_only = false;
    bool by_barrier = false;
};

// Level Zero's second adapter keeps a record of each launch until the queue itself is waited for,
// so that is done now and then, on an empty queue. The GIL keeps dpx's own work from slipping in,
// but must not be held if another's may, since that can be a host task which needs it.
inline void tidy(QueueState *state) {
    constexpr uint64_t launches = 1 << 14; // whose records take 128 KiB
    if (!state->place->is_level_zero || state->submitted < state->tidied + launches) return;
    if (!state->is_empty()) return;
    state->tidied = state->submitted;
    InFlight counted;
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState *)> unlocked(
        state->has_only_own_work() ? nullptr : PyEval_SaveThread(), PyEval_RestoreThread);
    state->queue.wait();
}

// For a wait that nothing may cut short.
inline void wait_to_the_end(const sycl::event &event, const QueueState *on) {
    InFlight counted;
    Goal(event, on).reach();
}

class Wait {
  public:
    Wait(const sycl::event &event, bool maybe_cpu) : goal_(event, maybe_cpu) {}
    Wait(const sycl::event &event, const QueueState *on)
        : goal_(event, on), brief_(on->is_brief()) {}
    explicit Wait(QueueState *queue) : goal_(queue), queue_(queue), brief_(queue->is_brief()) {}

    ~Wait() {
        if (waiter_) Waiter::dismiss(std::move(waiter_));
    }

    // Called without the GIL until it returns true; signals are handled between the calls.
    bool step() {
        InFlight counted;
        if (!waiter_) {
            if (brief_ || !in_main_thread() || poll()) {
                goal_.reach();
                return true;
            }
            waiter_ = Waiter::start([goal = goal_]() mutable { goal.reach(); });
        }
        return waiter_->join_for(std::chrono::milliseconds(50));
    }

  private:
    bool poll() {
        if (!goal_.event && !may_ask_if_empty(*goal_.queue)) goal_.event = barrier_on(*goal_.queue);
        using clock = std::chrono::steady_clock;
        const auto deadline = clock::now() + std::chrono::microseconds(goal_.on_cpu ? 25 : 5000);
        do {
            if (goal_.event ? is_complete(*goal_.event) : queue_->is_empty()) return true;
        } while (clock::now() < deadline);
        return false;
    }

    Goal goal_;
    const QueueState *queue_ = nullptr; // the caller holds a wrapper of it
    bool brief_ = false;
    std::shared_ptr<Waiter> waiter_;
};

} // namespace dpx_runtime
