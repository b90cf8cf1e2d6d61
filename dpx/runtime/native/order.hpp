// The order of work: what dpx knows of each queue, and of each allocation's readers and writers.
//
// The GIL guards all of it. A launch is submitted and recorded without letting go of the GIL, so
// the numbers that launches get are their order in the queue.
#pragma once

#include <Python.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>

#include "process.hpp"

namespace dpx_runtime {

using Events = std::vector<sycl::event>;

inline bool is_complete(const sycl::event &event) {
    return event.get_info<sycl::info::event::command_execution_status>() ==
           sycl::info::event_command_status::complete;
}

// Asked whether an in-order queue is empty, the OpenCL adapter reads its last event with no lock,
// and another thread's submit may free that meanwhile. `ext_oneapi_submit_barrier` asks too.
inline bool may_ask_if_empty(const sycl::queue &queue) {
    return queue.get_backend() != sycl::backend::opencl || !queue.is_in_order();
}

// An event that follows all the work on a queue so far.
inline sycl::event barrier_on(sycl::queue queue) {
    if (may_ask_if_empty(queue)) return queue.ext_oneapi_submit_barrier();
    return queue.submit([](sycl::handler &handler) { handler.ext_oneapi_barrier(); });
}

// A context and one of its devices. Places are never freed, so their addresses serve as keys.
struct Place {
    sycl::context context;
    sycl::device device;
    void *context_id;
    bool is_cpu;
    bool system_allocations;
    bool is_level_zero;
    bool has_graphs;
};

inline Place *place_of(const sycl::context &context, const sycl::device &device) {
    static auto &places = *new std::unordered_map<sycl::context, std::list<Place>>;
    auto &known = places[context];
    for (auto &place : known)
        if (place.device == device) return &place;
    known.push_back({context, device, &known, device.is_cpu(),
                     device.has(sycl::aspect::usm_system_allocations),
                     device.get_backend() == sycl::backend::ext_oneapi_level_zero,
                     device.has(sycl::aspect::ext_oneapi_limited_graph)});
    return &known.back();
}

struct QueueState;

// One piece of submitted work, as it bears on one allocation.
struct Use {
    std::shared_ptr<QueueState> queue;
    // Its place among the queue's launches; 0 when only the event says when it runs.
    uint64_t number = 0;
    std::optional<sycl::event> event;
    bool write = false;
    // The thread that is about to submit a write which depends on this.
    unsigned long claimed_by = 0;

    sycl::event *get_event();
    bool finished();
};

struct QueueState : std::enable_shared_from_this<QueueState> {
    explicit QueueState(const sycl::queue &q)
        : queue(q), place(place_of(q.get_context(), q.get_device())), in_order(q.is_in_order()) {}

    sycl::queue queue;
    Place *place;
    bool in_order;
    size_t wrappers = 0;
    std::optional<std::chrono::steady_clock::time_point> unused_since;
    std::string token; // names the queue in pickles
    uint64_t submitted = 0;
    uint64_t finished = 0;             // every launch up to this number is over
    std::optional<sycl::event> marker; // stands in for launches, up to `marked`, without an event
    uint64_t marked = 0;
    std::optional<sycl::event> milestone;
    uint64_t tidied = 0; // `submitted` at the last call of `tidy`
    std::deque<std::pair<Use, PyObject *>> kept;
    int shared = false;                     // it may hold work that dpx did not submit
    bool awaits_events = false;             // a barrier on it has waited for other work
    uint64_t brief_after = 0, brief_to = 0; // the latest run of brief launches
    uint64_t brief_items = 0;
    static constexpr uint64_t LAUNCH_ITEMS = 1024, BRIEF_ITEMS = 1 << 22;

    // Its latest command is a native one that is on the driver's stream, and has no event. SYCL can
    // learn of that command's end only from the stream, so further launches may be added to it.
    std::atomic<bool> has_open_command{false};

    // The queue, for any other kind of submission.
    sycl::queue &closed() {
        has_open_command = false;
        return queue;
    }

    bool has_only_own_work() const { return !shared && !awaits_events; }

    bool is_empty() const noexcept {
        try {
            if (may_ask_if_empty(queue)) return queue.ext_oneapi_empty();
            return (has_only_own_work() && finished == submitted) || is_complete(barrier_on(queue));
        } catch (...) {
            return false;
        }
    }

    // Called for a launch that is known to end soon: `items` work-items with no loop, or as much.
    void note_brief(uint64_t items) {
        if (brief_to + 1 != submitted || finished == brief_to) {
            brief_after = submitted - 1;
            brief_items = 0;
        }
        brief_to = submitted;
        brief_items += items + LAUNCH_ITEMS;
    }

    // Whether all that may be pending ends within milliseconds.
    bool is_brief() const {
        return has_only_own_work() && brief_to == submitted && brief_after <= finished &&
               brief_items <= BRIEF_ITEMS;
    }

    void finished_up_to(uint64_t number) { finished = std::max(finished, number); }
};

inline sycl::event *Use::get_event() {
    if (!event) {
        if (queue->marked < number) {
            queue->marker = barrier_on(queue->closed());
            queue->marked = queue->submitted;
        }
        event = queue->marker;
    }
    return &*event;
}

inline bool Use::finished() {
    if (number && number <= queue->finished) return true;
    if (!is_complete(*get_event())) return false;
    if (queue->in_order) queue->finished_up_to(number);
    return true;
}

inline auto &queues = *new std::unordered_map<sycl::queue, std::shared_ptr<QueueState>>;
inline size_t kept_count = 0;

// A queue is forgotten only when idle, since releasing a busy one can block. The CPU driver's
// worker holds an out-of-order queue a little longer than its work takes; if it is the last to let
// go, it waits for itself for ever. Nothing tells when it has, so such a queue gets a second more.
inline void forget_unused_queues() {
    const auto now = std::chrono::steady_clock::now();
    for (auto it = queues.begin(); it != queues.end();) {
        const auto &state = it->second;
        bool unused = state.use_count() == 1 && !state->wrappers && state->is_empty();
        if (unused && state->place->is_cpu && !state->in_order) {
            state->unused_since = state->unused_since.value_or(now);
            unused = now - *state->unused_since > std::chrono::seconds(1);
        }
        it = unused ? queues.erase(it) : std::next(it);
    }
}

inline QueueState *state_of(const sycl::queue &queue) {
    static size_t sweep_at = 0;
    if (auto found = queues.find(queue); found != queues.end()) {
        found->second->unused_since.reset();
        return found->second.get();
    }
    if (queues.size() >= sweep_at) {
        forget_unused_queues();
        sweep_at = 2 * queues.size();
    }
    return queues.emplace(queue, std::make_shared<QueueState>(queue)).first->second.get();
}

inline std::vector<QueueState *> all_queues() {
    std::vector<QueueState *> states;
    for (auto &entry : queues)
        states.push_back(entry.second.get());
    return states;
}

inline bool any_queue_busy() {
    return std::any_of(queues.begin(), queues.end(),
                       [](auto &entry) { return !entry.second->is_empty(); });
}

// The work that may still be using one allocation.
struct Usage {
    std::vector<Use> uses;
    size_t prune_at = 8;
    uint64_t writes = 0; // how many have been recorded
    static inline uint64_t made = 0;
    const uint64_t serial = ++made; // no other allocation has had it, whatever its address

    void prune() {
        erase_if([](Use &use) { return use.finished(); });
        prune_at = 2 * uses.size() + 8;
    }

    // An error counts as busy: the block then leaks, which is safe.
    bool is_idle() noexcept {
        try {
            while (!forked && !uses.empty() && uses.back().finished())
                uses.pop_back();
        } catch (...) {
        }
        return uses.empty();
    }

    bool is_only_on(const QueueState *queue) noexcept {
        try {
            return std::all_of(uses.begin(), uses.end(), [&](Use &use) {
                return (use.number && use.queue.get() == queue) || use.finished();
            });
        } catch (...) {
            return false;
        }
    }

    // Adds the events that new work on `queue`, which may be null, has to wait for.
    void gather(bool write, const QueueState *queue, Events &events) {
        // What is found to be over is forgotten, since asking costs a call to the driver.
        erase_if([&](Use &use) {
            const bool ordered = use.number && use.queue.get() == queue && queue->in_order;
            if (ordered || !(write || use.write)) return false;
            if (use.finished()) return true;
            events.push_back(*use.get_event());
            return false;
        });
    }

    // The same, for work that is submitted without the GIL: other threads may record theirs
    // meanwhile, and a write replaces only what it was seen to depend on.
    void claim(bool write, const QueueState *queue, Events &events) {
        gather(write, queue, events);
        if (write)
            for (auto &use : uses)
                use.claimed_by = PyThread_get_thread_ident();
    }

    void record_claimed(bool write, QueueState *queue, const sycl::event &event) {
        writes += write;
        if (write) erase_if([](Use &use) { return use.claimed_by == PyThread_get_thread_ident(); });
        append({queue->shared_from_this(), 0, event, write});
    }

    void record_launch(bool write, QueueState *queue, const sycl::event *event) {
        Use *slot = nullptr;
        writes += write;
        if (write) {
            uses.resize(1);
            slot = &uses[0];
        } else if (queue->in_order) {
            for (auto &use : uses)
                if (!use.write && use.number && use.queue.get() == queue) slot = &use;
        }
        if (!slot) slot = &append({});
        if (slot->queue.get() != queue) slot->queue = queue->shared_from_this();
        slot->number = queue->submitted;
        slot->write = write;
        slot->claimed_by = 0;
        if (event)
            slot->event = *event;
        else
            slot->event.reset();
    }

    // What the host has to wait for before it reads or writes.
    std::vector<Use> conflicts(bool write) const {
        std::vector<Use> found;
        std::copy_if(uses.begin(), uses.end(), std::back_inserter(found),
                     [&](const Use &use) { return write || use.write; });
        return found;
    }

  private:
    template <class Test> void erase_if(Test test) {
        uses.erase(std::remove_if(uses.begin(), uses.end(), test), uses.end());
    }

    Use &append(Use use) {
        if (uses.size() >= prune_at) prune();
        return uses.emplace_back(std::move(use));
    }
};

inline void keep(const Use &use, PyObject *owner) {
    use.queue->kept.emplace_back(use, owner);
    Py_INCREF(owner);
    ++kept_count;
}

inline void keep(QueueState *queue, const sycl::event &event, PyObject *owner) {
    keep({queue->shared_from_this(), 0, event}, owner);
}

// For a dying allocation: its owner outlives its work, for ever if that cannot be arranged.
inline void keep_until_idle(Usage *usage, PyObject *owner) noexcept {
    try {
        if (!usage->is_idle())
            for (auto &use : usage->uses)
                keep(use, owner);
    } catch (...) {
        Py_INCREF(owner);
    }
}

// Hands over the references whose work is over. The caller drops them, which may run any code.
inline void take_finished_owners(std::vector<PyObject *> &owners) {
    for (auto &entry : queues) {
        auto &kept = entry.second->kept;
        while (!kept.empty() && kept.front().first.finished()) {
            owners.push_back(kept.front().second);
            kept.pop_front();
            --kept_count;
        }
    }
}

} // namespace dpx_runtime
