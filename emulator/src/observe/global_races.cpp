// Takes each access to global memory through the race detector: it reads signals, meets the earlier accesses
// to its lines, joins them in the shadow, and sends signals.
#include "base/hash.h"
#include "observe/conflicts.h"
#include "observe/launch_log.h"
#include "observe/races.h"

namespace {

// What a resident workgroup leaves to be done, or need not do again.
struct Visits {
  std::vector<Record*> lengthened;  // the lists to compact when it ends
  // Of each wave: the last chain of a crowd's members that it has been compared with.
  struct Crowd {
    const Record* members;
    u64 bytes;
    Manner manner;
  } crowds[kMaxWaves];
};

// One access on its way through the lists of its lines.
class LineWalk {
 public:
  LineWalk(const Access& access, const Record& now, HappensBefore& order, GlobalShadow& shadow,
           Visits& visits)
      : access_(access), now_(now), order_(order), shadow_(shadow), visits_(visits) {}

  void run() {
    if (access_.footprint.dense)
      return each_word(access_.begin, access_.end - access_.begin,
                       [&](u64 line, u64 bytes) { visit(line, bytes); });
    struct Part {
      u64 line, bytes;
    } parts[2 * kLanes + 1];
    Part* last = parts;
    *last = {access_.at(lowest(access_.lanes)) / kLine, 0};
    access_.each_run([&](int, u64 at, u64 size) {
      each_word(at, size, [&](u64 line, u64 bytes) {
        if (line != last->line) *++last = {line, 0};
        last->bytes |= bytes;
      });
    });
    // The host can wait for many lines at once, if it is told of them in time.
    constexpr u64 kFewLines = 8, kCachedBytes = 32 << 10;
    if (u64(last - parts) > kFewLines && access_.end - access_.begin > kCachedBytes) {
      for (const Part& part : std::span(parts, last + 1)) {
        __builtin_prefetch(&shadow_.first_of(table_, part.line));
        __builtin_prefetch(access_.buffer.data + part.line * kLine);
      }
    }
    for (const Part& part : std::span(parts, last + 1)) visit(part.line, part.bytes);
  }

  // An atomic on 8 or 16 bits is a compare-and-swap of their dword, so only the bytes that it changes count.
  void run_compare_and_swap() {
    for (int lane : Each{access_.lanes}) {
      const u64 at = access_.at(lane), changes = bits_swapped(access_, lane);
      u64 changed = 0;
      for (int i = 0; i < access_.bytes; ++i) changed |= u64{bits(changes, 8 * i, 8) != 0} << i;
      if (const u64 here = changed << at % kLine)
        visit_list(shadow_.first_of(table_, at / kLine), at / kLine, here);
    }
  }

 private:
  [[gnu::always_inline]] void visit(u64 line, u64 bytes) {
    Record& first = shadow_.first_of(table_, line);
    if (!first.bytes || is_only_its_own(first, bytes)) {
      first = now_;
      first.bytes = bytes;
      return;
    }
    if (!(first.bytes & bytes) && add_if_untouched(first, bytes)) return;
    if (!shares_ || !is_covered(first, bytes)) visit_list(first, line, bytes);
  }

  // Where lanes are strided, each takes a few bytes of its line. Returns false if some record has them
  // already.
  bool add_if_untouched(Record& first, u64 bytes) {
    Record* own = nullptr;
    bool is_listed = false;
    for (Record* record = &first; record; record = record->next) {
      if (record->bytes & bytes) return false;
      if (record->workgroup != now_.workgroup) continue;
      is_listed |= record != &first;
      if (can_join(*record, now_)) own = record;
    }
    if (!own) own = &shadow_.add_after(first, now_);
    if (!is_listed && own != &first) visits_.lengthened.push_back(&first);
    own->bytes |= bytes;
    return true;
  }

  bool is_own(const Record& record) const {
    return record.workgroup == now_.workgroup && record.stamp.wave() == now_.stamp.wave();
  }

  bool is_only_its_own(const Record& first, u64 bytes) const {
    return is_own(first) && !first.next && !(first.bytes & ~bytes) &&
           (overwrites_ || first.manner == now_.manner);
  }

  // Whether the bytes have only accesses like this one, which are cut off. Whatever would race with this one
  // races with those too.
  bool is_covered(const Record& first, u64 bytes) const {
    u64 covered = 0;
    for (const Record* record = &first; record; record = record->next) {
      if (!(record->bytes & bytes)) continue;
      if (record->manner != now_.manner) return false;
      if (shadow_.is_cut_off(*record)) covered |= record->bytes;
    }
    return !(bytes & ~covered);
  }

  // Two accesses can share a record if whatever happens after one happens after the other.
  bool can_join(const Record& earlier, const Record& now) const {
    return is_own(earlier) && earlier.stamp.instruction() == now.stamp.instruction() &&
           earlier.agreed == now.agreed && earlier.stamp.time() > order_.clock_of(access_.wave).published;
  }

  [[gnu::noinline]] void visit_list(Record& first, u64 line, u64 bytes) {
    constexpr int kMostSharers = 4;
    Record now = now_;
    now.bytes = bytes;
    Record *own = nullptr, *empty = nullptr;
    int sharers = 0;
    bool is_listed = false, has_empty = false;
    for (Record* record = &first; record; record = record->next) {
      const bool is_near = record->workgroup == now.workgroup;
      is_listed |= is_near && record != &first;
      sharers += !is_near && record->manner == now.manner && !overwrites_ && !shadow_.is_cut_off(*record);
      if (const u64 shared = record->bytes & bytes) {
        if (record->is_crowd() ? meet_crowd(*record, first, line, shared)
                               : conflicts_.compare(*record, first, line, shared))
          record->bytes &= ~bytes;
        else if (record->manner == now.manner && shadow_.is_cut_off(*record))
          now.bytes &= ~shared;
      }
      now.agreed |= conflicts_.take_agreement();
      if (!record->bytes) {
        has_empty |= empty != nullptr;
        empty = record;
      } else if (is_near && can_join(*record, now)) {
        own = record;
      }
    }
    if (own) {
      own->bytes |= now.bytes;
    } else if (now.bytes) {
      if (empty) {
        now.next = empty->next;
        *empty = now;
      } else {
        shadow_.add_after(first, now);
      }
      if (!is_listed && empty != &first) visits_.lengthened.push_back(&first);
      empty = nullptr;
    }
    if (sharers > kMostSharers)
      shadow_.compact(first, now.workgroup);
    else if (empty || has_empty)
      shadow_.drop_empty(first);
  }

  // As Conflicts::compare.
  [[gnu::noinline]] bool meet_crowd(const Record& crowd, const Record& first, u64 line, u64 bytes) {
    if (conflicts_.is_compatible(crowd)) return false;
    // What a wave happens after only grows, so it need not be compared with the same members again.
    Visits::Crowd& last = visits_.crowds[access_.wave.index];
    const Record* const known = !(bytes & ~last.bytes) && last.manner == now_.manner ? last.members : nullptr;
    for (const Record* member = crowd.members; member && member != known; member = member->next)
      if (const u64 shared = member->bytes & bytes) conflicts_.compare(*member, first, line, shared);
    last = {crowd.members, bytes, now_.manner};
    return overwrites_;
  }

  const Access& access_;
  const Record now_;
  HappensBefore& order_;
  GlobalShadow& shadow_;
  Visits& visits_;
  Conflicts conflicts_{access_, order_, now_};
  const GlobalShadow::Table table_ = shadow_.table_of(access_.buffer);
  const bool overwrites_ = now_.manner.overwrites();
  // No two accesses of its manner race.
  const bool shares_ = now_.manner.touch() == Touch::Read || now_.manner.scope() == Scope::Device;
};

class GlobalRaces : public Observer {
 public:
  GlobalRaces(HappensBefore& order, Roles& roles, StreamRaces& streams)
      : order_(order), roles_(roles), streams_(streams) {}

 private:
  // Where a workgroup's first store by an instruction went.
  struct Share {
    u64 workgroup;  // counted across launches
    u16 hash;
  };

  u32 interests(const Launch& launch) const override {
    return launch.has(KM_SANITIZE) ? 1 << kGlobalAccesses | 1 << kLaunchEvents | 1 << kWorkgroupEvents : 0;
  }

  void allocated(const Buffer& buffer, const km_region&) override { freed(buffer); }

  void freed(const Buffer& buffer) override {
    shadow_.reset(buffer);
    log_.reset(buffer);
  }

  void unloaded(const Module& module) override { shares_.forget(module); }

  void start_launch(Launch& launch) override { shares_.start_launch(launch); }

  void pause_launch(Launch&) override { log_.hand_over(); }

  void clean_up(Launch& launch) override {
    earlier_workgroups_ += launch.started;
    log_.end_launch();
    signals_.clean_up();
    shadow_.clean_up();
    visits_.keep_first();
  }

  void start_workgroup(Workgroup& workgroup) override {
    signals_.start_workgroup(workgroup);
    Visits& visits = visits_.take(workgroup);
    visits.lengthened.clear();
    for (int i = 0; i < workgroup.wave_count; ++i) visits.crowds[i] = {};
  }

  void end_workgroup(Workgroup& workgroup) override {
    for (Record* first : visits_[workgroup].lengthened) shadow_.compact(*first, 0);
  }

  void access(const Access& access) override {
    if (access.buffer.access == KM_READ && (access.buffer.is_constant || access.buffer.tag != KM_CODE))
      return;
    Wave& wave = access.wave;
    const Role role = access.data ? Role{Role::Plain} : roles_.of(*wave.launch, access.inst);
    if (role.kind == Role::Guess && !access.inst.memory.coherent) return;
    const Scope scope = scope_of(access, role);
    const u64 time = order_.tick_global(access);
    if (scope != Scope::None && access.result) signals_.read(access);
    if (access.buffer.tag == KM_RUNTIME) {
      // Some releases of the device library invalidate the cache before a grid barrier, and not after it. Its
      // caller is not to blame, so that barrier counts as an acquire.
      WaveClock& clock = order_.clock_of(wave);
      clock.acquired = clock.invalidated[0] = clock.observed;
    } else if (access.buffer.tag != KM_HEAP) {  // the device library hands both on in ways of its own
      check(access, scope, time);
    }
    if (access.data) signals_.write(access, scope);
  }

  // Of a store to an output. Workgroups that store to a common place have the same, and those that divide the
  // output among them have not.
  u16 share_of(const Access& access) {
    if (access.buffer.access != KM_WRITE || !access.data) return 0;
    Share& share = shares_[access.inst.number];
    if (const u64 writer = earlier_workgroups_ + access.wave.workgroup->number; share.workgroup != writer) {
      Hash hash;
      hash.add_word(access.at(lowest(access.lanes)));
      share = {writer, u16(hash.value)};
    }
    return share.hash;
  }

  void check(const Access& access, Scope scope, u64 time) {
    const Wave& wave = access.wave;
    // All reads since the wave last published anything happen before the same things, so they get one time.
    if (!access.data) time = order_.clock_of(wave).published + 1;
    const Stamp stamp = Stamp::of(time, access.inst.number, wave.index);
    if (access.data || scope != Scope::None || !log_.defer(access, stamp)) walk_lines(access, scope, stamp);
  }

  [[gnu::always_inline]] void log_for_streams(const Access& access, Scope scope) {
    const Launch& launch = *access.wave.launch;
    const bool is_small = access.end - access.begin <= 8, has_fenced = access.wave.has_fenced;
    Use use = scope == Scope::None ? Use::Read : Use::Poll;
    bool is_for_host = false;
    if (access.touch() == Touch::Update) {
      use = access.result ? Use::Exchange : Use::Update;
      const bool is_for_system = launch.architecture.has(kScopedCaches) && access.inst.memory.device_wide;
      is_for_host = has_fenced || is_for_system || access.inst.has(kSwaps | kCompares);
    } else if (access.data) {
      const bool may_be_atomic = is_small && !launch.architecture.has(kScopedStores);
      is_for_host = scope != Scope::None || (is_small && has_fenced) ||
                    (may_be_atomic && roles_.is_waited_for(launch, access.inst));
      use = is_for_host ? Use::Signal : may_be_atomic ? Use::Flag : Use::Write;
    }
    log_.add(access, use, is_for_host);
  }

  [[gnu::noinline]] void walk_lines(const Access& access, Scope scope, Stamp stamp) {
    const Wave& wave = access.wave;
    log_.settle(access.buffer);
    if (streams_.work) log_for_streams(access, scope);
    const Record now = {.bytes = 0,
                        .next = nullptr,
                        .stamp = stamp,
                        .workgroup = u32(wave.workgroup->number),
                        .share = share_of(access),
                        .manner = Manner::of(access.touch(), scope, access.inst.has(kSwaps | kCompares)),
                        .agreed = false};
    LineWalk walk(access, now, order_, shadow_, visits_[*wave.workgroup]);
    access.inst.has(kCompares) ? walk.run_compare_and_swap() : walk.run();
    if (shadow_.is_full()) [[unlikely]]
      warn(*wave.launch, "order-unknown", {}, "too many waves share memory, so races go unseen from here on");
  }

  HappensBefore& order_;
  Roles& roles_;
  Signals signals_{order_};
  GlobalShadow shadow_{order_};
  StreamRaces& streams_;
  LaunchLog log_{shadow_, streams_};
  PerWorkgroup<Visits> visits_;
  PerNumber<Share> shares_;
  u64 earlier_workgroups_ = 0;
};

}  // namespace

std::unique_ptr<Observer> new_global_races(HappensBefore& order, Roles& roles, StreamRaces& streams) {
  return std::make_unique<GlobalRaces>(order, roles, streams);
}
