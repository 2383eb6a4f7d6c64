#include "reports.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include "base/hash.h"
#include "channel.h"

// The linker puts these round this library's code.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _etext[];

namespace {

std::vector<Site> sites;
Lasting<std::unordered_map<u64, i64>> tags;  // by a hash of the site

Site current_site() {
  Site site = {};
  site.function = current_function();
  void* frames[3 * Site::kFrames];
  const int count = backtrace(frames, std::size(frames));
  for (int i = 0, kept = 0; i < count && kept < Site::kFrames; ++i)
    if (frames[i] < __ehdr_start || frames[i] >= _etext) site.frames[kept++] = frames[i];
  return site;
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

i64 note_site(MemoryKind kind, u32 flags) {
  Site site = current_site();
  site.kind = kind;
  site.flags = flags;
  Hash hash;
  hash.add(site.frames, sizeof site.frames);
  hash.add_word(u64(site.function));
  hash.add_word(u64(kind) << 32 | flags);
  const auto [known, is_new] = tags->emplace(hash.value, sites.size());
  if (is_new) sites.push_back(site);
  return known->second;
}

const Site& site_of(i64 tag) {
  static constexpr Site kOwn = {"", {}, MemoryKind::Device, 0};
  return tag < 0 ? kOwn : sites[tag];
}

km_subject ask_about(km_topic topic, const km_told& told) {
  const km_report& report = told.report;
  Message message;
  message.put(told);
  for (const Site& site : (Site[]){current_site(), site_of(report.near.tag), site_of(report.near.freed_by)}) {
    print_site(message, site);
    message.put('\0');
  }
  message.ask(topic);
  return message.has_more() ? message.take<km_subject>() : km_subject{};
}

void send_report(const km_report& report, i32 kernel) { ask_about(KM_REPORT, {report, kernel, false}); }

void send_reports(i32 kernel) {
  for (u32 i = 0; const km_report* report = km_report_at(runtime.device, i); ++i)
    send_report(*report, kernel);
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
