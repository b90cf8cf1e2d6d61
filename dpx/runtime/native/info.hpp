// The plain properties of platforms, devices and kernels, one row each. A row becomes a read-only
// attribute of the Python class; add its line to _core.pyi too.
#pragma once

#include <Python.h>

#include "process.hpp"

namespace dpx_runtime {

inline PyObject *to_python(bool value) { return PyBool_FromLong(value); }
inline PyObject *to_python(int value) { return PyLong_FromLong(value); }
inline PyObject *to_python(uint32_t value) { return PyLong_FromSize_t(value); }
inline PyObject *to_python(size_t value) { return PyLong_FromSize_t(value); }

inline PyObject *to_python(const std::string &text) {
    return PyUnicode_DecodeUTF8(text.c_str(), std::strlen(text.c_str()), "replace");
}

template <int N> PyObject *to_python(const sycl::range<N> &range) {
    return Py_BuildValue(N == 1   ? "(n)"
                         : N == 2 ? "(nn)"
                                  : "(nnn)",
                         range[0], range[N > 1], range[N - 1]);
}

inline PyObject *to_python(const std::vector<size_t> &values) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < values.size(); ++i) {
        PyObject *item = to_python(values[i]);
        if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

struct Property {
    const char *name;
    // Takes the SYCL object and, for a kernel, its device.
    PyObject *(*get)(const void *object, const void *device);
};

// clang-format off
#define DPX_ROW(type, name, value)                                                                 \
    {name, [](const void *object, const void *device) {                                            \
        const auto &self = *static_cast<const sycl::type *>(object);                               \
        return to_python(value);                                                                   \
    }}
#define DPX_PLATFORM(name) DPX_ROW(platform, #name, self.get_info<sycl::info::platform::name>())
#define DPX_DEVICE_AS(name, key) DPX_ROW(device, #name, self.get_info<sycl::info::device::key>())
#define DPX_DEVICE(name) DPX_DEVICE_AS(name, name)
#define DPX_WIDTHS(type)                                                                           \
    DPX_DEVICE(preferred_vector_width_##type), DPX_DEVICE(native_vector_width_##type)
#define DPX_ASPECT_AS(name, key) DPX_ROW(device, "has_aspect_" #name, self.has(sycl::aspect::key))
#define DPX_ASPECT(name) DPX_ASPECT_AS(name, name)
#define DPX_KERNEL(name)                                                                           \
    DPX_ROW(kernel, #name, self.get_info<sycl::info::kernel_device_specific::name>(                \
        *static_cast<const sycl::device *>(device)))

inline const std::vector<Property> platform_properties = {
    DPX_PLATFORM(name),
    DPX_PLATFORM(vendor),
    DPX_PLATFORM(version),
};

inline const std::vector<Property> device_properties = {
    DPX_DEVICE(name),
    DPX_DEVICE(vendor),
    DPX_DEVICE(vendor_id),
    DPX_DEVICE(version),
    DPX_DEVICE(driver_version),
    DPX_DEVICE(backend_version),
    DPX_DEVICE(max_compute_units),
    DPX_DEVICE(max_clock_frequency),
    DPX_DEVICE(max_work_group_size),
    DPX_DEVICE_AS(max_work_item_dims, max_work_item_dimensions),
    DPX_DEVICE_AS(max_work_item_sizes1d, max_work_item_sizes<1>),
    DPX_DEVICE_AS(max_work_item_sizes2d, max_work_item_sizes<2>),
    DPX_DEVICE_AS(max_work_item_sizes3d, max_work_item_sizes<3>),
    DPX_DEVICE_AS(max_work_item_sizes, max_work_item_sizes<3>),
    DPX_DEVICE(max_num_sub_groups),
    DPX_DEVICE(sub_group_sizes),
    DPX_DEVICE(sub_group_independent_forward_progress),
    DPX_DEVICE(max_parameter_size),
    DPX_DEVICE(max_mem_alloc_size),
    DPX_DEVICE(global_mem_size),
    DPX_DEVICE(global_mem_cache_size),
    DPX_DEVICE(global_mem_cache_line_size),
    DPX_DEVICE(local_mem_size),
    DPX_DEVICE(partition_max_sub_devices),
    DPX_DEVICE(profiling_timer_resolution),
    DPX_DEVICE(max_read_image_args),
    DPX_DEVICE(max_write_image_args),
    DPX_DEVICE_AS(image_2d_max_width, image2d_max_width),
    DPX_DEVICE_AS(image_2d_max_height, image2d_max_height),
    DPX_DEVICE_AS(image_3d_max_width, image3d_max_width),
    DPX_DEVICE_AS(image_3d_max_height, image3d_max_height),
    DPX_DEVICE_AS(image_3d_max_depth, image3d_max_depth),
    DPX_WIDTHS(char),
    DPX_WIDTHS(short),
    DPX_WIDTHS(int),
    DPX_WIDTHS(long),
    DPX_WIDTHS(half),
    DPX_WIDTHS(float),
    DPX_WIDTHS(double),
    DPX_ASPECT(cpu),
    DPX_ASPECT(gpu),
    DPX_ASPECT(accelerator),
    DPX_ASPECT(custom),
    DPX_ASPECT(emulated),
    DPX_ASPECT(host_debuggable),
    DPX_ASPECT(fp16),
    DPX_ASPECT(fp64),
    DPX_ASPECT(atomic64),
    DPX_ASPECT(image),
    DPX_ASPECT(online_compiler),
    DPX_ASPECT(online_linker),
    DPX_ASPECT(queue_profiling),
    DPX_ASPECT(usm_device_allocations),
    DPX_ASPECT(usm_host_allocations),
    DPX_ASPECT(usm_shared_allocations),
    DPX_ASPECT(usm_system_allocations),
    DPX_ASPECT(usm_atomic_host_allocations),
    DPX_ASPECT(usm_atomic_shared_allocations),
    DPX_ASPECT_AS(is_component, ext_oneapi_is_component),
    DPX_ASPECT_AS(is_composite, ext_oneapi_is_composite),
    DPX_ROW(device, "is_cpu", self.is_cpu()),
    DPX_ROW(device, "is_gpu", self.is_gpu()),
    DPX_ROW(device, "is_accelerator", self.is_accelerator()),
    DPX_ROW(device, "default_selector_score", sycl::default_selector_v(self)),
    DPX_ROW(device, "_cache_type", int(self.get_info<sycl::info::device::global_mem_cache_type>())),
    DPX_ROW(device, "_intel_device_id", self.has(sycl::aspect::ext_intel_device_id)
        ? self.get_info<sycl::ext::intel::info::device::device_id>() : 0u),
};

inline const std::vector<Property> kernel_properties = {
    DPX_KERNEL(work_group_size),
    DPX_KERNEL(preferred_work_group_size_multiple),
    DPX_KERNEL(private_mem_size),
    DPX_KERNEL(max_num_sub_groups),
    DPX_KERNEL(max_sub_group_size),
    DPX_KERNEL(compile_num_sub_groups),
    DPX_KERNEL(compile_sub_group_size),
};
// clang-format on

} // namespace dpx_runtime
