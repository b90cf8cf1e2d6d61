// The SYCL calls that turn a driver's kernels, and SPIR-V, into sycl::kernel objects. A function
// that returns a pointer to a SYCL object has made it with `new`.
#pragma once

#include <sycl/backend/opencl.hpp>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>

namespace dpx_program {

namespace syclex = sycl::ext::oneapi::experimental;
using Bundle = sycl::kernel_bundle<sycl::bundle_state::executable>;
constexpr auto level_zero = sycl::backend::ext_oneapi_level_zero;

// These two add a reference to the OpenCL object.
inline void *opencl_context(const void *context) {
    return sycl::get_native<sycl::backend::opencl>(*static_cast<const sycl::context *>(context));
}

inline void *opencl_device(const void *device) {
    return sycl::get_native<sycl::backend::opencl>(*static_cast<const sycl::device *>(device));
}

template <class Object> void *level_zero_handle(const void *object) {
    return sycl::get_native<level_zero>(*static_cast<const Object *>(object));
}

inline sycl::kernel *kernel_from_opencl(void *kernel, const void *context) {
    return new sycl::kernel(sycl::make_kernel<sycl::backend::opencl>(
        static_cast<cl_kernel>(kernel), *static_cast<const sycl::context *>(context)));
}

inline Bundle *build_spirv(const void *context, const void *device, const std::string &spirv,
                           const std::string &options) {
    const auto *bytes = reinterpret_cast<const std::byte *>(spirv.data());
    auto source = syclex::create_kernel_bundle_from_source(
        *static_cast<const sycl::context *>(context), syclex::source_language::spirv,
        std::vector<std::byte>(bytes, bytes + spirv.size()));
    return new Bundle(syclex::build(source, {*static_cast<const sycl::device *>(device)},
                                    syclex::properties{syclex::build_options{options}}));
}

inline void *level_zero_module(const Bundle &bundle) {
    return sycl::get_native<level_zero>(bundle).at(0);
}

// These two take the Level Zero object over.
inline Bundle *bundle_from_level_zero(void *module, const void *context) {
    return new Bundle(sycl::make_kernel_bundle<level_zero, sycl::bundle_state::executable>(
        {static_cast<ze_module_handle_t>(module)}, *static_cast<const sycl::context *>(context)));
}

inline sycl::kernel *kernel_from_level_zero(void *kernel, const Bundle &bundle) {
    return new sycl::kernel(sycl::make_kernel<level_zero>(
        {bundle, static_cast<ze_kernel_handle_t>(kernel)}, bundle.get_context()));
}

inline sycl::kernel *kernel_named(Bundle &bundle, const std::string &name) {
    if (!bundle.ext_oneapi_has_kernel(name)) return nullptr;
    return new sycl::kernel(bundle.ext_oneapi_get_kernel(name));
}

} // namespace dpx_program
