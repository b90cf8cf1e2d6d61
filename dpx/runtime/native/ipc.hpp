// Sharing device memory between processes. SYCL has this from the runtime of 2026 on.
#pragma once

#include "process.hpp"

namespace dpx_runtime {

#if __has_include(<sycl/ext/oneapi/experimental/ipc_memory.hpp>)

// The namespace was renamed within 2026. Every release has this name, so one build runs on all.
namespace ipc = sycl::ext::oneapi::experimental::ipc_memory;
inline constexpr bool has_ipc = true;

inline bool shares_memory(const sycl::device &device) {
    return device.has(sycl::aspect::ext_oneapi_ipc_memory);
}

// The runtime lets go of the handle when the memory is freed.
inline std::string export_ipc(void *data, const sycl::context &context) {
    const auto bytes = ipc::get(data, context).data();
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

inline void *open_ipc(const std::string &handle, const sycl::context &context,
                      const sycl::device &device) {
    const auto *bytes = reinterpret_cast<const std::byte *>(handle.data());
    return ipc::open(ipc::handle_data_t(bytes, bytes + handle.size()), context, device);
}

inline void close_ipc(void *data, const sycl::context &context) noexcept {
    try {
        if (!forked) ipc::close(data, context);
    } catch (...) { // the mapping leaks
    }
}

#else // No device shares memory, so nothing calls the other three.

inline constexpr bool has_ipc = false;
inline bool shares_memory(const sycl::device &) { return false; }
inline std::string export_ipc(void *, const sycl::context &) { return {}; }
inline void *open_ipc(const std::string &, const sycl::context &, const sycl::device &) {
    return nullptr;
}
inline void close_ipc(void *, const sycl::context &) noexcept {}

#endif

} // namespace dpx_runtime
