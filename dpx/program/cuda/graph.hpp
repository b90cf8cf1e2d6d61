// Several launches as one, and the CUDA graph that replays them.
#pragma once

#include <algorithm>
#include <string>

#include "launch.hpp"

namespace dpx::cuda {

// The driver's CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
    void *function;
    unsigned groups[3], group_size[3], shared_bytes;
    void **parameters, **extra, *kernel, *context;
};

struct GraphDriver {
    int (*create)(void **graph, unsigned flags);
    int (*add_kernel)(void **node, void *graph, void *const *after, size_t, const KernelNode *);
    int (*instantiate)(void **executable, void *graph, unsigned long long flags);
    int (*destroy)(void *graph);
    int (*launch)(void *executable, CUstream);
    int (*destroy_executable)(void *executable);
};
inline GraphDriver graphs;

// Takes the addresses in the order of GraphDriver.
inline void set_graph_driver(const std::vector<size_t> &addresses) {
    std::copy_n(addresses.begin(), sizeof graphs / sizeof(size_t),
                reinterpret_cast<size_t *>(&graphs));
}

// An executable graph, or null. The driver lets one be destroyed while it runs.
using Executable = std::shared_ptr<void>;

struct Gathered {
    std::vector<KernelCall> calls;
    std::vector<void *> reads, writes;
    Executable executable;

    // All that a graph of these launches would depend on.
    std::string key() const {
        std::string text;
        const auto append = [&](const auto &part) {
            text.append(reinterpret_cast<const char *>(&part), sizeof part);
        };
        for (const auto &call : calls) {
            append(call.function), append(call.groups), append(call.group_size);
            append(call.shared_bytes);
            text.append(call.parameters.begin(), call.parameters.end());
        }
        return text;
    }

    // Needs the device's context to be current. Returns null if the driver refuses.
    Executable record() const {
        void *graph, *node = nullptr, *result = nullptr;
        if (graphs.create(&graph, 0)) return nullptr;
        int status = 0;
        for (auto call = calls.begin(); call != calls.end() && !status; ++call) {
            KernelCall::Extra extra(*call);
            KernelNode described{call->function, {}, {}, call->shared_bytes, nullptr, extra.get()};
            std::copy_n(call->groups, 3, described.groups);
            std::copy_n(call->group_size, 3, described.group_size);
            void *const last = node;
            status = graphs.add_kernel(&node, graph, &last, last != nullptr, &described);
        }
        if (!status) status = graphs.instantiate(&result, graph, 0);
        graphs.destroy(graph);
        return status ? nullptr : Executable(result, graphs.destroy_executable);
    }

    // Returns the driver's status.
    int operator()(CUstream stream) const {
        if (executable) return graphs.launch(executable.get(), stream);
        for (const auto &call : calls)
            if (int status = call(stream)) return status;
        return 0;
    }
};

inline void add_once(std::vector<void *> &known, void *const *others, size_t count) {
    for (size_t i = 0; i < count; ++i)
        if (std::find(known.begin(), known.end(), others[i]) == known.end())
            known.push_back(others[i]);
}

} // namespace dpx::cuda
