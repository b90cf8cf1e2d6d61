// A CUDA graph of some launches, each of which follows the one before.
#pragma once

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

struct GraphCall {
    std::shared_ptr<void> executable; // the driver lets it be destroyed while it runs

    // Needs the device's context to be current. Returns false if the driver refuses.
    bool record(const std::vector<KernelCall> &calls) {
        void *graph, *node = nullptr, *result = nullptr;
        if (graphs.create(&graph, 0)) return false;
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
        if (!status) executable.reset(result, graphs.destroy_executable);
        return !status;
    }

    // Returns the driver's status.
    int operator()(CUstream stream) const { return graphs.launch(executable.get(), stream); }
};

} // namespace dpx::cuda
