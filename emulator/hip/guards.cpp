#include "guards.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "memory.h"

#ifdef __x86_64__

namespace {

constexpr u64 kPage = 4096;
constexpr greg_t kTrapFlag = 0x100, kWriteFault = 2;

struct Guard {
  u64 begin = ~u64{0}, end = 0;  // whole pages
  bool writes = false, is_up = false;
  Clock until = {};
  u32 steps = 0;  // since it was raised
  u32 users = 0;  // system calls

  int protection() const { return writes ? PROT_NONE : PROT_READ; }
};

Lasting<std::unordered_map<u64, Guard>> guards;  // by allocation
std::vector<u64> to_raise;
// These hold every guard. They are read without the lock.
u64 least_guarded, most_guarded;
u64 lifts, all_steps;
struct sigaction earlier_fault_handler, earlier_trap_handler;
// The pages that this thread's next instruction has had opened.
thread_local u64 stepped_pages[4], stepped_count;

void protect(u64 begin, u64 end, int protection) {
  if (begin < end) mprotect(reinterpret_cast<void*>(begin), end - begin, protection);
}

Guard* guard_at(u64 address, km_span& span) {
  if (!km_find(runtime.device, address, &span)) return nullptr;
  const auto found = guards->find(span.address);
  return found == guards->end() ? nullptr : &found->second;
}

void lift(Guard& guard) {
  if (!std::exchange(guard.is_up, false)) return;
  protect(guard.begin, guard.end, PROT_READ | PROT_WRITE);
  ++lifts;
}

void pass_on(const struct sigaction& handler, int signal, siginfo_t* about, void* context) {
  if (handler.sa_handler == SIG_DFL || handler.sa_handler == SIG_IGN) {
    sigaction(signal, &handler, nullptr);
    if (signal != SIGSEGV || about->si_code <= 0) raise(signal);  // a fault comes again by itself
  } else {
    handler.sa_flags& SA_SIGINFO ? handler.sa_sigaction(signal, about, context) : handler.sa_handler(signal);
  }
}

// A step takes microseconds, so a loop over a page that has other bytes in flight gets only so many.
bool may_step(Guard& guard) {
  constexpr u64 kStepsOfAGuard = 2048, kFewSteps = 16, kStepsOfAProcess = 100'000;
  return ++guard.steps <= (++all_steps < kStepsOfAProcess ? kStepsOfAGuard : kFewSteps) &&
         stepped_count < std::size(stepped_pages);
}

void let_through(Guard& guard, u64 address, bool writes, greg_t* registers) {
  constexpr u64 kMostOpened = 512 * kPage;
  const u64 page = address & -kPage;
  const int protection = writes ? PROT_READ | PROT_WRITE : PROT_READ;
  const u64 free = count_free_for_host(page, min(guard.end - page, kMostOpened), writes) & -kPage;
  if (!free && may_step(guard)) {
    stepped_pages[stepped_count++] = page;
    registers[REG_EFL] |= kTrapFlag;
  }
  protect(page, page + max(free, kPage), protection);
}

// Returns whether the instruction can be tried again.
bool handle_fault(u64 address, greg_t* registers) {
  km_span span;
  if (holds_lock()) {
    const Guard* const guard = guard_at(address, span);
    const bool is_ours = guard && guard->is_up;
    if (is_ours) lift_guard(span.address);
    return is_ours;
  }
  const Lock lock;
  Guard* guard = guard_at(address, span);
  if (!guard || !guard->is_up || address < guard->begin || address >= guard->end) {
    // Another thread may just have lifted it.
    static thread_local u64 lifts_seen;
    return std::exchange(lifts_seen, lifts) != lifts;
  }
  const bool writes = registers[REG_ERR] & kWriteFault;
  const bool is_free = count_free_for_host(address, 1, writes);
  const bool raced =
      !is_free && check_host_access(address, 1, writes, note_fault_site(writes, registers[REG_RIP]));
  if ((guard = guard_at(address, span)))
    raced ? lift(*guard) : let_through(*guard, address, writes, registers);
  return true;
}

greg_t* registers_of(void* context) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs; }

void on_fault(int signal, siginfo_t* about, void* context) {
  const int error = errno;
  const bool is_ours =
      about->si_code == SEGV_ACCERR && handle_fault(u64(about->si_addr), registers_of(context));
  errno = error;
  if (!is_ours) pass_on(earlier_fault_handler, signal, about, context);
}

void on_trap(int signal, siginfo_t* about, void* context) {
  if (!stepped_count) return pass_on(earlier_trap_handler, signal, about, context);
  registers_of(context)[REG_EFL] &= ~kTrapFlag;
  const Lock lock;
  for (km_span span; stepped_count;) {
    const u64 page = stepped_pages[--stepped_count];
    if (const Guard* guard = guard_at(page, span); guard && guard->is_up)
      protect(page, page + kPage, guard->protection());
  }
}

// Test frameworks put their own handlers in place for each test.
void install(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& earlier) {
  struct sigaction own = {}, found;
  own.sa_sigaction = handler;
  own.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  sigaction(signal, &own, &found);
  if (found.sa_sigaction != handler) earlier = found;
}

}  // namespace

void guard(u64 address, u64 size, bool writes, const Clock& clock) {
  constexpr u32 kReadOnly = 8;
  km_span span;
  km_find(runtime.device, address, &span);
  u64 begin = address & -kPage, end = round_up(address + size, kPage);
  // The pages at the ends of registered memory hold other things of the program's.
  if (const Site& site = site_of(span.tag); site.kind == MemoryKind::Registered) {
    begin = max(begin, round_up(span.address, kPage));
    end = site.flags & kReadOnly ? 0 : min(end, (span.address + span.size) & -kPage);
  }
  if (begin >= end) return;
  Guard& own = (*guards)[span.address];
  lift(own);
  own.begin = min(own.begin, begin);
  own.end = max(own.end, end);
  own.writes |= writes;
  join(own.until, clock);
  to_raise.push_back(span.address);
  least_guarded = most_guarded ? min(least_guarded, span.address) : span.address;
  most_guarded = max(most_guarded, end);
}

void lift_guard(u64 address) {
  const auto found = guards->find(address);
  if (found == guards->end() || !found->second.is_up) return;
  lift(found->second);
  to_raise.push_back(address);
}

void drop_guard(u64 address) {
  lift_guard(address);
  guards->erase(address);
}

void drop_guards_before(const Clock& clock) {
  if (!most_guarded) return;
  for (auto next = guards->begin(); next != guards->end();) {
    const auto entry = next++;
    if (!precedes(entry->second.until, clock)) continue;
    lift(entry->second);
    guards->erase(entry);
  }
  if (guards->empty()) most_guarded = 0;
}

void raise_guards() {
  if (to_raise.empty()) return;
  if (!guards->empty()) {
    install(SIGSEGV, on_fault, earlier_fault_handler);
    install(SIGTRAP, on_trap, earlier_trap_handler);
  }
  for (const u64 address : to_raise) {
    const auto found = guards->find(address);
    if (found == guards->end() || found->second.is_up || found->second.users) continue;
    Guard& guard = found->second;
    protect(guard.begin, guard.end, guard.protection());
    guard.is_up = true;
    guard.steps = 0;
  }
  to_raise.clear();
}

Unguarded::Unguarded(u64 address) : address_(address) {
  if (address < least_guarded || address >= most_guarded || holds_lock()) return;
  const Lock lock;
  km_span span;
  if (Guard* const guard = guard_at(address, span)) {
    lift(*guard);
    ++guard->users;
    allocation_ = span.address;
  }
}

void Unguarded::finish(const char* function, u64 size, bool writes) const {
  if (!allocation_) return;
  const int error = errno;
  const Call call(function);
  check_host_access(address_, size, writes, note_site());
  if (const auto found = guards->find(allocation_); found != guards->end() && found->second.users)
    --found->second.users;
  to_raise.push_back(allocation_);
  errno = error;
}

#else  // other processors have no single step

void guard(u64, u64, bool, const Clock&) {}
void drop_guards_before(const Clock&) {}
void lift_guard(u64) {}
void drop_guard(u64) {}
void raise_guards() {}
Unguarded::Unguarded(u64) {}
void Unguarded::finish(const char*, u64, bool) const {}

#endif
