// Writes reports, each cause once.
#include "machine/reports.h"

namespace {

// A launch keeps this many of each kind, unless some may be accepted: those must not crowd the others out.
constexpr u64 kMaxReports = 100;

bool is(const km_report& report, const char* kind) { return !strcmp(report.kind, kind); }

bool is_race(const km_report& report) { return is(report, "lds-race") || is(report, "global-race"); }

bool is_uninitialised(const km_report& report) {
  return is(report, "uninitialised") || is(report, "uninitialised-copy");
}

km_report& add_report(Device& device, const char* kind, u64 address, const char* format, va_list arguments) {
  km_report& report = device.reports.emplace_back();
  snprintf(report.kind, sizeof report.kind, "%s", kind);
  vsnprintf(report.message, sizeof report.message, format, arguments);
  report.address = address;
  report.near = device.memory.nearest(address);
  report.offset = report.related = report.wave = report.lane = -1;
  for (i32& id : report.workgroup) id = -1;
  return report;
}

i64 current_offset(const Launch& launch) {
  return launch.running && launch.running->current ? i64{launch.running->current->offset} : -1;
}

km_report& add_report(Launch& launch, const char* kind, Where where, const char* format, va_list arguments) {
  km_report& report = add_report(launch.device, kind, where.address, format, arguments);
  const auto near = [&](u64 aperture) { return where.address - aperture < u64{1} << 32; };
  if (near(kLdsAperture)) report.near = {kLdsAperture, launch.lds_size, KM_LDS, KM_NO_TAG};
  if (near(kScratchAperture)) report.near = {kScratchAperture, launch.scratch_size, KM_SCRATCH, KM_NO_TAG};
  report.offset = current_offset(launch);
  report.related = where.related;
  report.lane = where.lane;
  if (!launch.running) return report;
  report.wave = launch.running->index;
  memcpy(report.workgroup, launch.running->workgroup->id, sizeof report.workgroup);
  return report;
}

// A cause is an instruction or a pair of them. For an undefined value or a load that nothing waited for, it
// is where the value came from, however many instructions use it.
bool is_repeat(const Launch& launch, const char* kind, Where where) {
  const i64 offset = current_offset(launch);
  u64 count = 0;
  for (const km_report& earlier : launch.device.reports) {
    if (!is(earlier, kind)) continue;
    if ((++count == kMaxReports && !launch.request.accepts) ||
        (offset < 0 && earlier.address == where.address))
      return true;
    if (offset < 0) continue;
    const bool by_source = where.related >= 0 && (is_uninitialised(earlier) || is(earlier, "missing-wait") ||
                                                  is(earlier, "inactive-lane") || is(earlier, "wave-size"));
    if (earlier.related == where.related && (by_source || earlier.offset == offset)) return true;
    if (earlier.related == offset && earlier.offset == where.related) return true;
  }
  return false;
}

bool has_report_at(const Launch& launch, const char* kind, i64 offset) {
  for (const km_report& earlier : launch.device.reports)
    if (earlier.offset == offset && is(earlier, kind)) return true;
  return false;
}

// A fault that follows from an undefined address or branch says nothing new, unless that may be accepted.
bool is_news(const Launch& launch, const char* kind) {
  if (!launch.follows_undefined || launch.request.accepts || !strcmp(kind, "host-memory")) return true;
  for (const km_report& earlier : launch.device.reports)
    if (!earlier.is_warning) return false;
  return true;
}

}  // namespace

void report_call(Device& device, const char* kind, u64 address, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_report(device, kind, address, format, arguments);
  va_end(arguments);
}

void fault(Launch& launch, const char* kind, Where where, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (is_news(launch, kind)) add_report(launch, kind, where, format, arguments);
  va_end(arguments);
  throw LaunchStopped();
}

void fault_unless_accepted(Launch& launch, const char* kind, Where where, const char* format, ...) {
  const auto accepts = launch.request.accepts;
  if (accepts && has_report_at(launch, kind, current_offset(launch))) return;
  va_list arguments;
  va_start(arguments, format);
  if (is_news(launch, kind)) add_report(launch, kind, where, format, arguments);
  va_end(arguments);
  if (!accepts || !accepts(&launch.device.reports.back())) throw LaunchStopped();
}

void report(Launch& launch, const char* kind, Where where, const char* format, ...) {
  if (is_repeat(launch, kind, where)) return;
  va_list arguments;
  va_start(arguments, format);
  add_report(launch, kind, where, format, arguments);
  va_end(arguments);
}

void hold_back(Launch& launch, u64 lanes, const char* kind, Where where, const char* format, ...) {
  Device& device = launch.device;
  launch.held_back_lanes |= lanes;
  for (const km_report& held : launch.held_back)
    if (held.offset == current_offset(launch)) return;
  va_list arguments;
  va_start(arguments, format);
  add_report(launch, kind, where, format, arguments);
  va_end(arguments);
  launch.held_back.push_back(device.reports.back());
  device.reports.pop_back();
}

bool report_held_back(Launch& launch, u32 origin) {
  if (launch.held_back.empty()) return false;
  // LDS keeps no origins, so a value that comes from there may be any of them.
  Inst inst;
  const bool is_any = origin && look_at(launch, origin, inst) && inst.unit == Unit::Lds;
  for (const km_report& held : launch.held_back) {
    if (held.offset != origin && !is_any) continue;
    if (!has_report_at(launch, held.kind, held.offset)) launch.device.reports.push_back(held);
    return true;
  }
  return false;
}

void warn(Launch& launch, const char* kind, Where where, const char* format, ...) {
  if (has_warned(launch)) return;
  launch.warned.resize(launch.module.instructions.size());
  launch.warned[launch.running->current->number] = true;
  if (is_repeat(launch, kind, where)) return;
  va_list arguments;
  va_start(arguments, format);
  add_report(launch, kind, where, format, arguments).is_warning = true;
  va_end(arguments);
}

void prefer_races(Launch& launch) {
  std::vector<km_report>& reports = launch.device.reports;
  for (u64 i = reports.size(); i--;) {
    const i64 read = reports[i].related;
    bool raced = false;
    for (const km_report& race : reports)
      raced |= is_race(race) && (race.offset == read || race.related == read);
    if (raced && is_uninitialised(reports[i])) reports.erase(reports.begin() + i);
  }
  // A value that has been through LDS again no longer tells which read it came from. So the race leads.
  km_report* effect = nullptr;
  for (km_report& report : reports) {
    if (!effect && is(report, "uninitialised")) effect = &report;
    if (!effect || !is(report, "lds-race")) continue;
    return std::swap(report, *effect);
  }
}

const char* wave_size_hint(const Wave& wave, u32 other_wave) {
  const bool would_be_one = wave.width == 32 && other_wave == u32(wave.index ^ 1);
  return would_be_one ? "; the two would be one wave of 64 lanes, but waves have 32 here" : "";
}
