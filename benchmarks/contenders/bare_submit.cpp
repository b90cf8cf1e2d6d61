// The least that SYCL needs to run a kernel which is already built.
#include <sycl/sycl.hpp>

extern "C" void submit_and_wait(sycl::queue *queue, sycl::kernel *kernel, void *a, void *out,
                                size_t size, int count) {
    for (int i = 0; i < count; ++i) {
        queue->submit([&](sycl::handler &handler) {
            handler.set_args(a, out);
            handler.parallel_for(sycl::nd_range<1>(size, size), *kernel);
        });
    }
    queue->wait();
}
