#include "reports.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "channel.h"
#include "python.h"

// The linker puts these round this library's code.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _etext[];

namespace {

// Later ones go without their frames, so that an Origin has room for their numbers.
constexpr u64 kMostSites = 1 << 19;

std::vector<Site> sites;
Lasting<std::unordered_map<u64, i64>> tags;  // by a hash of the site
i64 spoken_for = KM_NO_TAG;

// The frames of the calls that led here, and where in the stack each return address lies.
struct Trace {
  void* frames[Site::kFrames];
  void* const* slots[Site::kFrames];
  int count;
  u64 first;  // frames before this address are left out, unless it is 0
  bool has_slots;
};
// By the stack pointer: the last trace that was taken there.
Lasting<std::unordered_map<const void*, Trace>> traces;

// backtrace() would not tell the slots.
Trace unwind(u64 first) {
  static int (*walk)(int (*)(void*, void*), void*);
  static u64 (*address_in)(void*), (*stack_of)(void*);
  if (void* const library = walk ? nullptr : dlopen("libgcc_s.so.1", RTLD_NOW)) {
    walk = reinterpret_cast<decltype(walk)>(dlsym(library, "_Unwind_Backtrace"));
    address_in = reinterpret_cast<decltype(address_in)>(dlsym(library, "_Unwind_GetIP"));
    stack_of = reinterpret_cast<decltype(stack_of)>(dlsym(library, "_Unwind_GetCFA"));
  }
  Trace trace = {{}, {}, 0, first, !first};
  const auto visit = [](void* frame, void* given) -> int {
    Trace& trace = *static_cast<Trace*>(given);
    const u64 address = address_in(frame);
    const bool is_own = address >= u64(__ehdr_start) && address < u64(_etext);
    if (!address || is_own || (trace.first && address != trace.first)) return 0;
    // A frame is known by its return address, which lies just past its instruction.
    trace.frames[trace.count] = reinterpret_cast<void*>(address + (std::exchange(trace.first, 0) != 0));
    trace.slots[trace.count] = reinterpret_cast<void* const*>(stack_of(frame)) - 1;
    trace.has_slots = trace.has_slots && *trace.slots[trace.count] == trace.frames[trace.count];
    return ++trace.count == Site::kFrames;
  };
  if (walk) walk(visit, &trace);
  return trace;
}

u64 hash_of(const Site& site) {
  u64 hash = u64(site.function) + (u64(site.kind) << 56) + (u64{site.flags} << 24);
  for (const void* frame : site.frames) hash = (hash ^ hash >> 29) * 0x9e37'79b9'7f4a'7c15 + u64(frame);
  return hash;
}

i64 keep(Site site, const Trace& trace) {
  memcpy(site.frames, trace.frames, sizeof site.frames);
  if (sites.size() >= kMostSites) memset(site.frames, 0, sizeof site.frames);
  const auto [known, is_new] = tags->emplace(hash_of(site), sites.size());
  if (is_new) sites.push_back(site);
  return known->second;
}

// The function, then a line for each frame: the address in its file, and the file.
void print_site(Message& message, const Site& site) {
  char program[4096] = {};
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) *program = 0;
  Dl_info found;
  message.print(site.function);
  for (void* frame : site.frames) {
    link_map* object;
    if (!frame || !dladdr1(frame, &found, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP)) break;
    // A return address may already belong to the next line.
    message.print(Name("\n%llu ", (unsigned long long)(u64(frame) - 1 - object->l_addr)));
    message.print(*object->l_name ? object->l_name : program);
  }
}

}  // namespace

// Unwinding takes longer than a small launch does. So it first looks where the return addresses lay the last
// time.
i64 note_site(MemoryKind kind, u32 flags) {
  if (was_embedded()) return name_site(kind, flags);  // Python knows a better place
  Site site = {current_function(), {}, kind, flags};
  Trace& trace = (*traces)[__builtin_frame_address(0)];
  if (trace.has_slots) {
    for (int i = 0; i < trace.count; ++i) site.frames[i] = *trace.slots[i];
    if (const auto known = tags->find(hash_of(site)); known != tags->end()) return known->second;
  }
  return keep(site, trace = unwind(0));
}

i64 name_site(MemoryKind kind, u32 flags) { return keep({current_function(), {}, kind, flags}, {}); }

i64 note_fault_site(bool writes, u64 instruction) {
  return keep({writes ? "a store" : "a load", {}, MemoryKind::None, 0}, unwind(instruction));
}

void speak_for(i64 site) { spoken_for = site; }

const Site& site_of(i64 tag) {
  static constexpr Site kOwn = {"", {}, MemoryKind::Device, 0};
  return tag < 0 ? kOwn : sites[tag];
}

km_subject ask_about(km_topic topic, const km_told& told, i64 other_site) {
  const km_report& report = told.report;
  Message message;
  message.put(told);
  const i64 own = spoken_for == KM_NO_TAG ? note_site() : spoken_for;
  for (const i64 site : (i64[]){own, report.near.tag, report.near.freed_by, other_site}) {
    print_site(message, site_of(site));
    message.put('\0');
  }
  message.ask(topic);
  return message.has_more() ? message.take<km_subject>() : km_subject{};
}

void send_report(const km_report& report, i32 kernel) {
  ask_about(KM_REPORT, {report, kernel, kNoKernel, false});
}

void send_reports() {
  for (u32 i = 0; const km_report* report = km_report_at(runtime.device, i); ++i) send_report(*report);
}

km_report blank_report(const char* kind) {
  km_report report = {{}, KM_NO_ADDRESS, {0, 0, KM_NO_TAG, KM_NO_TAG}, -1, -1, {-1, -1, -1}, -1, -1, false,
                      {}};
  snprintf(report.kind, sizeof report.kind, "%s", kind);
  return report;
}

void report_call(const char* kind, const char* format, ...) {
  km_report report = blank_report(kind);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(report.message, sizeof report.message, format, arguments);
  va_end(arguments);
  send_report(report);
}
