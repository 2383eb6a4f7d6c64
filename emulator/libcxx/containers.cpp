// The little of libc++ that its containers need beyond their headers. The sources are the compiler's own, and
// building all of them would take five times as long as the emulator does.
#define _LIBCPP_BUILDING_LIBRARY

#include <libcxx/src/functional.cpp>
#include <libcxx/src/hash.cpp>
#include <libcxx/src/new.cpp>
#include <libcxx/src/new_helpers.cpp>
#include <libcxx/src/verbose_abort.cpp>

#ifndef __cpp_exceptions
#include <libcxxabi/src/stdlib_exception.cpp>

std::new_handler std::get_new_handler() noexcept { return nullptr; }
#endif
