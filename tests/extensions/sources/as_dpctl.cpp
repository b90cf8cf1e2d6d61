// An extension in the manner of dpctl's, with nothing of dpx but the two includes.
#include <dpx/dpctl4pybind11.hpp>
#include <dpx/dpctl_capi.h>
#include <pybind11/stl.h>

using dpctl::memory::usm_memory;

static sycl::event copy(sycl::queue &queue, usm_memory to, usm_memory from,
                        const std::vector<sycl::event> &depends) {
    if (!dpctl::utils::queues_are_compatible(queue, {to.get_queue(), from.get_queue()}))
        throw std::invalid_argument("the queues differ");
    auto done = queue.memcpy(to.get_pointer(), from.get_pointer(), from.get_nbytes(), depends);
    return dpctl::utils::keep_args_alive(queue, {to, from}, {done});
}

static usm_memory letters(sycl::queue &queue) {
    char *data = sycl::malloc_shared<char>(3, queue);
    std::copy_n("abc", 3, data);
    return {data, 3, queue, std::shared_ptr<void>(data, [=](void *p) { sycl::free(p, queue); })};
}

static std::vector<std::string> platforms() {
    std::vector<std::string> texts;
    DPCTLPlatformVectorRef all = DPCTLPlatform_GetPlatforms();
    for (Py_ssize_t i = 0; i < DPCTLPlatformVector_Size(all); ++i) {
        DPCTLSyclPlatformRef platform = DPCTLPlatformVector_GetAt(all, i);
        const char *text = DPCTLPlatformMgr_GetInfo(platform, 1);
        texts.emplace_back(text);
        DPCTLCString_Delete(text);
        DPCTLPlatform_Delete(platform);
    }
    DPCTLPlatformVector_Delete(all);
    return texts;
}

PYBIND11_MODULE(as_dpctl, module) {
    module.def("copy", copy).def("letters", letters).def("platforms", platforms);
}
