// What concerns the whole process: fork, exit, C++ exceptions and the loaded SYCL libraries.
#pragma once

#include <Python.h>

#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include <sycl/sycl.hpp>

namespace dpx_runtime {

inline bool device_used = false;
// The drivers' threads do not survive fork, so once this is set nothing may call SYCL, not even a
// destructor.
inline bool forked = false;
// Calls into a driver that run without the GIL, and so may outlive the interpreter.
inline std::atomic<int> calls_in_flight{0};

struct InFlight {
    InFlight() { ++calls_in_flight; }
    ~InFlight() { --calls_in_flight; }
};

inline void watch_fork() {
    pthread_atfork(nullptr, nullptr, [] { forked = device_used; });
}

// Ends the process ahead of the drivers' static destructors, which crash or hang under running
// work and in a forked child. The exit status is kept.
//
// Exit handlers run newest first, and a compiler that is still running adds destructors of its own.
// So the handler is registered as late as can be, when Python has shut down.
inline void skip_teardown_if(bool (*busy)()) {
    static bool (*is_busy)();
    is_busy = busy;
    void (*const install)() = [] {
        on_exit(
            [](int status, void *) {
                if (forked || calls_in_flight > 0 || is_busy()) {
                    std::fflush(nullptr);
                    _exit(status);
                }
            },
            nullptr);
    };
    if (Py_AtExit(install) != 0) install();
}

template <class T> void destroy(T *object) noexcept {
    if (!forked) delete object;
}

template <class T> size_t hash_of(const T &object) { return std::hash<std::decay_t<T>>{}(object); }

struct Failure {
    std::string kind; // the row of the translator's table; empty for a plain SyclError
    std::string message;
    int code = 0;
};

inline Failure describe(std::exception_ptr error) {
    try {
        std::rethrow_exception(error);
    } catch (const sycl::exception &e) {
        const auto code = e.code();
        const bool submit = code == sycl::errc::kernel || code == sycl::errc::kernel_argument;
        return {code == sycl::errc::build               ? "build"
                : code == sycl::errc::nd_range          ? "range"
                : code == sycl::errc::memory_allocation ? "usm"
                : submit                                ? "submit"
                                                        : "",
                e.what(), code.value()};
    } catch (const std::bad_alloc &e) {
        return {"memory", e.what()};
    } catch (const std::exception &e) {
        return {"", e.what()};
    } catch (...) {
        return {"", "an unknown C++ exception"};
    }
}

inline Failure describe_current() { return describe(std::current_exception()); }

// SYCL calls the handler in the thread that asks for errors, at times from a destructor. So the
// handler only takes a note, and the thread's next wait raises it.
inline thread_local std::vector<Failure> asynchronous_failures;

inline void note_failures(sycl::exception_list errors) {
    for (const auto &error : errors)
        asynchronous_failures.push_back(describe(error));
}

// The paths of the libsycl copies in this process, looked up again after each dlopen.
inline const std::vector<std::string> &loaded_sycl_libraries() {
    static std::vector<std::string> paths;
    static unsigned long long seen = 0;
    bool first = true;
    dl_iterate_phdr(
        [](dl_phdr_info *info, size_t, void *is_first) {
            if (std::exchange(*static_cast<bool *>(is_first), false)) {
                if (std::exchange(seen, info->dlpi_adds) == info->dlpi_adds) return 1;
                paths.clear();
            }
            const char *name = info->dlpi_name;
            if (std::strstr(name, "/libsycl.so") || std::strstr(name, "/libsycl-preview.so"))
                paths.push_back(name);
            return 0;
        },
        &first);
    return paths;
}

} // namespace dpx_runtime
