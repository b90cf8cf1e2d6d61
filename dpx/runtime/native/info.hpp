// The plain properties of platforms, devices, contexts and kernels, one row each. A row becomes a
// read-only attribute of the Python class; add its line to _core.pyi too.
#pragma once

#include <Python.h>

#include "ipc.hpp"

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

// A member of one of SYCL's enumerations becomes its name, and a vector of them a tuple of names.
template <class Enum>
PyObject *name_of(Enum value, std::initializer_list<std::pair<Enum, const char *>> names) {
    for (const auto &[member, name] : names)
        if (member == value) return PyUnicode_FromString(name);
    return PyErr_Format(PyExc_RuntimeError, "SYCL gave the unknown value %d", int(value));
}

// clang-format off
#define DPX_NAMES(type, ...)                                                                       \
    inline PyObject *to_python(sycl::type value) { return name_of(value, {__VA_ARGS__}); }
#define DPX_N(member) {decltype(value)::member, #member}
DPX_NAMES(info::global_mem_cache_type, DPX_N(none), DPX_N(read_only), DPX_N(read_write))
DPX_NAMES(info::local_mem_type, DPX_N(none), DPX_N(local), {decltype(value)::global, "global_mem"})
DPX_NAMES(info::partition_property, DPX_N(no_partition), DPX_N(partition_equally),
          DPX_N(partition_by_counts), DPX_N(partition_by_affinity_domain))
DPX_NAMES(info::partition_affinity_domain, DPX_N(not_applicable), DPX_N(numa), DPX_N(L4_cache),
          DPX_N(L3_cache), DPX_N(L2_cache), DPX_N(L1_cache), DPX_N(next_partitionable))
DPX_NAMES(info::fp_config, DPX_N(denorm), DPX_N(inf_nan), DPX_N(round_to_nearest),
          DPX_N(round_to_zero), DPX_N(round_to_inf), DPX_N(fma),
          DPX_N(correctly_rounded_divide_sqrt), DPX_N(soft_float))
DPX_NAMES(memory_order, DPX_N(relaxed), DPX_N(acquire), DPX_N(release), DPX_N(acq_rel),
          DPX_N(seq_cst))
DPX_NAMES(memory_scope, DPX_N(work_item), DPX_N(sub_group), DPX_N(work_group), DPX_N(device),
          DPX_N(system))
// clang-format on

template <class Enum> PyObject *to_python(const std::vector<Enum> &values) {
    PyObject *tuple = PyTuple_New(values.size());
    for (size_t i = 0; tuple && i < values.size(); ++i) {
        if (PyObject *item = to_python(values[i]))
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

// Level Zero also lists a way of its own, by compute slice, which dpx does not offer.
inline auto partition_properties(const sycl::device &device) {
    auto ways = device.get_info<sycl::info::device::partition_properties>();
    const auto by_slice = sycl::info::partition_property::ext_intel_partition_by_cslice;
    ways.erase(std::remove(ways.begin(), ways.end(), by_slice), ways.end());
    return ways;
}

struct Property {
    const char *name;
    const char *enumeration; // the class in enums.py whose members the value names, or null
    // Takes the SYCL object and, for a kernel, its device.
    PyObject *(*get)(const void *object, const void *device);
};

// clang-format off
#define DPX_ENUM_ROW(type, name, enumeration, value)                                               \
    {name, enumeration, [](const void *object, const void *device) {                               \
        const auto &self = *static_cast<const sycl::type *>(object);                               \
        return to_python(value);                                                                   \
    }}
#define DPX_ROW(type, name, value) DPX_ENUM_ROW(type, name, nullptr, value)
#define DPX_ENUM(type, name, enumeration)                                                          \
    DPX_ENUM_ROW(type, #name, #enumeration, self.get_info<sycl::info::type::name>())
#define DPX_ATOMICS(type)                                                                          \
    DPX_ENUM(type, atomic_memory_order_capabilities, memory_order),                                \
    DPX_ENUM(type, atomic_fence_order_capabilities, memory_order),                                 \
    DPX_ENUM(type, atomic_memory_scope_capabilities, memory_scope),                                \
    DPX_ENUM(type, atomic_fence_scope_capabilities, memory_scope)
#define DPX_PLATFORM(name) DPX_ROW(platform, #name, self.get_info<sycl::info::platform::name>())
#define DPX_DEVICE_AS(name, key) DPX_ROW(device, #name, self.get_info<sycl::info::device::key>())
#define DPX_DEVICE(name) DPX_DEVICE_AS(name, name)
#define DPX_WIDTHS(type)                                                                           \
    DPX_DEVICE(preferred_vector_width_##type), DPX_DEVICE(native_vector_width_##type)
#define DPX_ASPECT_AS(name, key) DPX_ROW(device, "has_aspect_" #name, self.has(sycl::aspect::key))
#define DPX_ASPECT(name) DPX_ASPECT_AS(name, name)
#define DPX_INTEL(name)                                                                            \
    DPX_ROW(device, "_intel_" #name, self.has(sycl::aspect::ext_intel_##name)                      \
        ? size_t(self.get_info<sycl::ext::intel::info::device::name>()) : size_t(0))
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
    DPX_DEVICE(is_available),
    DPX_DEVICE(address_bits),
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
    DPX_ENUM(device, global_mem_cache_type, global_mem_cache_type),
    DPX_DEVICE(local_mem_size),
    DPX_ENUM(device, local_mem_type, local_mem_type),
    DPX_DEVICE(mem_base_addr_align),
    DPX_DEVICE(error_correction_support),
    DPX_ENUM(device, half_fp_config, fp_config),
    DPX_ENUM(device, single_fp_config, fp_config),
    DPX_ENUM(device, double_fp_config, fp_config),
    DPX_ATOMICS(device),
    DPX_DEVICE(partition_max_sub_devices),
    DPX_ENUM_ROW(device, "partition_properties", "partition_property", partition_properties(self)),
    DPX_ENUM(device, partition_type_property, partition_property),
    DPX_DEVICE(partition_affinity_domains),
    DPX_DEVICE(partition_type_affinity_domain),
    DPX_DEVICE(profiling_timer_resolution),
    DPX_DEVICE(max_read_image_args),
    DPX_DEVICE(max_write_image_args),
    DPX_DEVICE_AS(image_2d_max_width, image2d_max_width),
    DPX_DEVICE_AS(image_2d_max_height, image2d_max_height),
    DPX_DEVICE_AS(image_3d_max_width, image3d_max_width),
    DPX_DEVICE_AS(image_3d_max_height, image3d_max_height),
    DPX_DEVICE_AS(image_3d_max_depth, image3d_max_depth),
    DPX_DEVICE(image_max_buffer_size),
    DPX_DEVICE(max_samplers),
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
    DPX_ROW(device, "has_aspect_ext_oneapi_ipc_memory", shares_memory(self)),
    DPX_ROW(device, "is_cpu", self.is_cpu()),
    DPX_ROW(device, "is_gpu", self.is_gpu()),
    DPX_ROW(device, "is_accelerator", self.is_accelerator()),
    DPX_ROW(device, "default_selector_score", sycl::default_selector_v(self)),
    DPX_INTEL(device_id),
    DPX_INTEL(gpu_eu_count),
    DPX_INTEL(gpu_hw_threads_per_eu),
    DPX_INTEL(gpu_eu_simd_width),
    DPX_INTEL(gpu_slices),
    DPX_INTEL(gpu_subslices_per_slice),
    DPX_INTEL(gpu_eu_count_per_subslice),
    DPX_INTEL(max_mem_bandwidth),
    DPX_INTEL(free_memory),
    DPX_INTEL(memory_clock_rate),
    DPX_INTEL(memory_bus_width),
};

inline const std::vector<Property> context_properties = {DPX_ATOMICS(context)};

inline const std::vector<Property> kernel_properties = {
    DPX_KERNEL(work_group_size),
    DPX_KERNEL(preferred_work_group_size_multiple),
    DPX_KERNEL(private_mem_size),
    DPX_KERNEL(max_num_sub_groups),
    DPX_KERNEL(max_sub_group_size),
    DPX_KERNEL(compile_num_sub_groups),
    DPX_KERNEL(compile_sub_group_size),
    DPX_ROW(kernel, "_spill_size",
        self.get_info<sycl::ext::intel::info::kernel_device_specific::spill_memory_size>(
            *static_cast<const sycl::device *>(device))),
};
// clang-format on

} // namespace dpx_runtime
