#include "order.h"

#include "guards.h"
#include "python.h"
#include "work.h"

namespace {

struct Timeline {
  u64 latest;
  bool is_busy;
};
std::vector<Timeline> timelines;
Clock waited;

// Of the work under way. It is null for an access of the host.
const Place* current_place;
// A launch gives one race for each byte. These are the pairs of instructions that it has reported.
std::vector<km_race> races_told;

Name stream_in_words(Origin origin) {
  if (origin.stream < Origin::kFirstStream)
    return Name(origin.stream == Origin::kNullStream ? "the null stream" : "a thread's own stream");
  return Name("stream %d", int(origin.stream - Origin::kFirstStream + 1));
}

Name task_in_words(Origin origin) {
  const char* const what = origin.type == kKernelNode     ? "a kernel"
                           : origin.type == kOperation    ? site_of(origin.site).function
                           : origin.type == kFillNode     ? "a set"
                           : origin.type == kAllocateNode ? "hipMallocAsync"
                           : origin.type == kFreeNode     ? "hipFreeAsync"
                           : origin.type == kWaitValue    ? "a wait"
                                                          : "a copy";
  return Name("%s%s in %s", what, origin.in_graph ? " of a graph" : "", stream_in_words(origin).text);
}

void explain(km_report& report, const km_race& race, Origin other) {
  const auto say = [&](const char* format, auto... values) {
    const u64 used = strlen(report.message);
    snprintf(report.message + used, sizeof report.message - used, format, values...);
  };
  const Origin own = current_place ? current_place->origin : Origin{};
  say("%s %s a byte that %s %s", current_place ? task_in_words(own).text : "the host", race.now,
      task_in_words(other).text, race.then);
  if (race.is_escape)
    return say("%s",
               " while the graph was being captured. That ran once, and no replay repeats it. "
               "Give it the capturing stream");
  say("%s", ", and nothing orders the two. It needs ");
  if (was_embedded())
    say(current_place ? "wait_stream, or wait_event, on %s" : "synchronize() on %s first",
        stream_in_words(current_place ? own : other).text);
  else if (!current_place)
    say("hipStreamSynchronize on %s first, or hipEventSynchronize", stream_in_words(other).text);
  else if (own.in_graph && other.in_graph && own.stream == other.stream)
    say("%s", "an edge between the two: hipGraphAddDependencies, or hipStreamWaitEvent in the capture");
  else
    say("hipEventRecord on %s after that, and hipStreamWaitEvent on %s before this",
        stream_in_words(other).text, stream_in_words(own).text);
}

void report_race(const km_race* race) {
  constexpr u64 kMostOfATask = 16;
  for (const km_race& earlier : races_told)
    if (earlier.offset == race->offset && earlier.other_offset == race->other_offset &&
        earlier.other_tag == race->other_tag)
      return;
  if (races_told.size() == kMostOfATask) return;
  races_told.push_back(*race);
  const auto other = __builtin_bit_cast(Origin, race->other_tag);
  const auto kernel_of = [](Origin origin) {
    return origin.type == kKernelNode ? i32(origin.kernel) : kNoKernel;
  };
  km_told told = {blank_report(race->is_escape ? "capture-escape" : "stream-race"),
                  current_place ? kernel_of(current_place->origin) : kNoKernel, kernel_of(other), false};
  km_report& report = told.report;
  report.is_warning = race->is_escape;
  report.address = race->address;
  report.offset = race->offset;
  report.related = race->other_offset;
  km_find(runtime.device, race->address, &report.near);
  explain(report, *race, other);
  ask_about(KM_REPORT, told, other.site);
}

void guard_for_current(u64 address, u64 size, bool writes) {
  guard(address, size, writes, current_place->clock);
}

km_work work_with(Clock& clock) {
  clock.resize(timelines.size());
  races_told.clear();
  return {clock.data(), waited.data(), u32(timelines.size()), 0, 0, 0, 0, false, has_streams(),
          report_race,  lift_guard,    guard_for_current};
}

void take_timeline(Place& place) {
  Clock& clock = place.clock;
  clock.resize(timelines.size());
  u64 own = 0;
  while (own < timelines.size() && (timelines[own].is_busy || clock[own] != timelines[own].latest)) ++own;
  if (own == timelines.size()) {
    timelines.push_back({});
    clock.push_back(0);
    waited.push_back(0);
  }
  timelines[own] = {++clock[own], true};
  place.timeline = own;
}

u64 as_host(auto body) {
  Clock clock = waited;
  const km_work work = work_with(clock);
  km_set_work(runtime.device, &work);
  const u64 result = body();
  km_set_work(runtime.device, nullptr);
  host_has_waited(clock);  // for the signals that it has read
  return result;
}

}  // namespace

void join(Clock& into, const Clock& other) {
  const u64 size = other.size();
  if (into.size() < size) into.resize(size);
  for (u64 i = 0; i < size; ++i) into[i] = max(into[i], other[i]);
}

bool precedes(const Clock& clock, const Clock& later) {
  for (u64 i = 0; i < clock.size(); ++i)
    if (clock[i] > (i < later.size() ? later[i] : 0)) return false;
  return true;
}

const Clock& host_clock() { return waited; }

void host_has_waited(const Clock& clock) {
  join(waited, clock);
  drop_guards_before(waited);
}

Working::Working(Place& place) {
  current_place = &place;
  speak_for(place.origin.site);
  if (!(runtime.settings.limits.flags & KM_SANITIZE)) return;
  if (place.timeline < 0) take_timeline(place);
  work_ = work_with(place.clock);
  work_.timeline = place.timeline;
  work_.tag = __builtin_bit_cast(i64, place.origin);
  work_.capture = place.capture;
  work_.open_capture = place.open_capture;
  work_.is_atomic = place.is_atomic;
  km_set_work(runtime.device, &work_);
}

Working::~Working() {
  km_set_work(runtime.device, nullptr);
  current_place = nullptr;
  speak_for(KM_NO_TAG);
}

void leave_timeline(Place& place) {
  if (place.timeline >= 0) timelines[std::exchange(place.timeline, -1)].is_busy = false;
}

bool check_host_access(u64 address, u64 size, bool writes, i64 site) {
  speak_for(site);
  const bool raced = as_host([&] { return km_check_host(runtime.device, address, size, writes); });
  speak_for(KM_NO_TAG);
  return raced;
}

u64 count_free_for_host(u64 address, u64 size, bool writes) {
  return as_host([&] { return km_free_for_host(runtime.device, address, size, writes); });
}
