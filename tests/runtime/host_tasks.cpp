// What an extension may do with a queue, for test_process.py. It has no kernel, so g++ builds it.
#include <sycl/sycl.hpp>

extern "C" void fail_later(sycl::queue *queue) {
    queue->submit([](sycl::handler &handler) {
        handler.host_task([] { throw std::runtime_error("the disk is on fire"); });
    });
}

extern "C" void wait_for_queue(sycl::queue *queue) { queue->wait(); }
