// Launches that are held back, and SYCL's graph of them. `Spec` is the Launch of _core.pxd.
#pragma once

#include "calls.hpp"

namespace dpx_runtime {

template <class Spec> class HeldLaunches {
  public:
    std::vector<Spec> specs;
    std::vector<void *> reads, writes; // of all of them, each once
    // All that a graph of them depends on. Level Zero's holds on to the allocations that it was
    // recorded with, so a new one at the same address has to give another key.
    std::string key;

    void add(const void *kernel, Spec spec) {
        spec.args = copy(spec.args, spec.nargs);
        spec.reads = copy(spec.reads, spec.nreads);
        spec.writes = copy(spec.writes, spec.nwrites);
        note(kernel), note(spec.groups), note(spec.group_size);
        for (auto *arg = spec.args; arg != spec.args + spec.nargs; ++arg) {
            if (arg->kind == scalar_argument) {
                arg->value = copy(static_cast<char *>(arg->value), arg->size);
                key.append(static_cast<char *>(arg->value), arg->size);
            } else {
                note(arg->value), note(arg->size);
            }
        }
        add_usages(reads, spec.reads, spec.nreads);
        add_usages(writes, spec.writes, spec.nwrites);
        specs.push_back(spec);
    }

    void clear() {
        specs.clear(), reads.clear(), writes.clear(), key.clear(), blocks_.clear();
        room_ = 0;
    }

  private:
    static constexpr size_t BLOCK_BYTES = 4096;

    template <class T> T *copy(const T *first, size_t count) {
        const size_t nbytes = (count * sizeof(T) + 7) / 8 * 8;
        if (nbytes > room_) {
            auto &block = blocks_.emplace_back(std::max(nbytes, BLOCK_BYTES));
            unused_ = block.data(), room_ = block.size();
        }
        auto *place = reinterpret_cast<T *>(unused_);
        unused_ += nbytes, room_ -= nbytes;
        std::copy_n(first, count, place);
        return place;
    }

    template <class T> void note(const T &part) {
        key.append(reinterpret_cast<const char *>(&part), sizeof part);
    }

    void add_usages(std::vector<void *> &known, void *const *usages, size_t count) {
        for (auto *usage = usages; usage != usages + count; ++usage) {
            if (std::find(known.begin(), known.end(), *usage) != known.end()) continue;
            known.push_back(*usage);
            note(static_cast<Usage *>(*usage)->serial);
        }
    }

    std::deque<std::vector<char>> blocks_; // what the Specs point to
    char *unused_ = nullptr;               // the rest of the latest block
    size_t room_ = 0;
};

namespace graphs = sycl::ext::oneapi::experimental;

struct Recording {
    graphs::command_graph<graphs::graph_state::executable> graph;
    sycl::event latest;

    sycl::event *enqueue(sycl::queue &queue, const Events *depends) {
        latest = queue.ext_oneapi_graph(graph, depends ? *depends : Events());
        return new sycl::event(latest);
    }

    bool is_running() const { return !is_complete(latest); }
};

// Null if the driver refuses.
template <class Spec>
Recording *record(const Place &place, const std::vector<sycl::kernel *> &kernels,
                  const Spec *specs) try {
    InFlight counted;
    graphs::command_graph graph(place.context, place.device,
                                {graphs::property::graph::no_cycle_check()});
    std::optional<graphs::node> last;
    for (size_t i = 0; i < kernels.size(); ++i) {
        const auto launch = [&](sycl::handler &handler) {
            describe_launch(handler, *kernels[i], specs[i]);
        };
        last = last ? graph.add(launch, {graphs::property::node::depends_on(*last)})
                    : graph.add(launch);
    }
    return new Recording{graph.finalize(), {}};
} catch (const sycl::exception &) {
    return nullptr;
}

} // namespace dpx_runtime
