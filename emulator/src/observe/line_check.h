// Each line of global memory has a list of the accesses that a later one could still conflict with. This
// checks an access against those lists, for global_races.cpp.
#pragma once

#include "machine/transfer.h"

constexpr u64 kLine = 64;
// So many reads or atomics of a byte are remembered. A race with only a later one goes unseen.
constexpr int kMaxSharers = 8;

// Among whom an access is atomic.
enum class Scope : u8 { None, Workgroup, Device };

struct Use {
  u64 bytes;  // of the line
  u64 time : 48;
  u64 share : 16;  // see share_of
  u32 workgroup, offset;
  u32 next;
  u8 wave;
  Touch touch;
  Scope scope;
  bool swaps : 1;   // an update that may take a lock
  bool agreed : 1;  // a write of what an unordered one wrote too

  Moment moment() const { return {time, workgroup, wave}; }
};
static_assert(sizeof(Use) == 32);

// Checks one access against the lines that it touches, and adds it to them.
struct LineCheck {
  const Access& access;
  List<Use>& uses;
  u32& unused;  // a list of those that can be taken again
  Use use;
  Wave& wave = access.wave;
  Launch& launch = *wave.launch;
  Order& order = launch.device.order;
  // Where it is not, an atomic store is the same instruction as a plain one.
  const bool scoped = launch.architecture.scoped_stores;

  bool both_atomic(const Use& a, const Use& b) const {
    const Scope needed = a.workgroup == b.workgroup ? Scope::Workgroup : Scope::Device;
    const auto is_atomic = [&](const Use& one, const Use& other) {
      const bool may_be = !scoped && one.touch == Touch::Write && (other.touch == Touch::Read || other.swaps);
      return one.scope >= needed || may_be;
    };
    return is_atomic(a, b) && is_atomic(b, a);
  }

  // The first lane that touches the byte.
  int lane_at(u64 at) const {
    for (int lane : Each{access.lanes})
      if (at - access.at(lane) < u64(access.bytes)) return lane;
    return -1;
  }

  u64 lanes_at(u64 line, u64 bytes) const {
    u64 lanes = 0;
    for (int lane : Each{access.lanes})
      each_word(access.at(lane), access.bytes, [&](u64 word, u64 mask) {
        if (word == line && mask & bytes) lanes |= u64{1} << lane;
      });
    return lanes;
  }

  Where where(const Use& earlier, u64 line, u64 bytes) const {
    const u64 at = line * kLine + lowest(bytes);
    Where found = access.where(lane_at(at), at);
    found.related = earlier.offset;
    return found;
  }

  // Whether this is a store that leaves those bytes as they are.
  bool changes_nothing(u64 line, u64 bytes) const {
    if (use.touch != Touch::Write) return false;
    u8 stored[kMaxPacked];
    access.pack(stored, &wave.v(access.data));
    for (int lane : Each{access.lanes}) {
      for (int i = 0; i < access.bytes; ++i) {
        const u64 at = access.at(lane) + i;
        if (at / kLine == line && bit(bytes, at % kLine) &&
            stored[lane * access.bytes + i] != access.buffer.data[at])
          return false;
      }
    }
    return true;
  }

  // Whether another wave has stored, in those bytes, what this access stores again.
  bool repeats_a_store(u64 line, u64 bytes) const {
    u64 stored = 0;
    for (u32 at = access.buffer.lines[line]; at; at = uses[at].next)
      if (uses[at].touch == Touch::Write && !order.precedes(uses[at].moment(), wave))
        stored |= uses[at].bytes;
    return !(bytes & ~stored) && changes_nothing(line, bytes);
  }

  [[gnu::cold, gnu::noinline]] void unordered(const Use& earlier, u64 line, u64 bytes) {
    constexpr const char *now[] = {"reads", "writes", "updates"}, *then[] = {"read", "wrote", "updated"};
    const bool is_foreign = earlier.workgroup != use.workgroup;
    if (earlier.agreed && use.touch == Touch::Read) return;
    // Shares of an output that overlap are a slip in the indices, whatever values they hold.
    const bool overlaps = is_foreign && earlier.offset == use.offset && earlier.share != use.share;
    if (earlier.touch != Touch::Update && !overlaps && repeats_a_store(line, bytes)) {
      use.agreed = true;
      if (is_foreign && earlier.touch == Touch::Write)
        warn(launch, "same-value", where(earlier, line, bytes),
             "another workgroup stores the same value here");
      return;
    }
    if (is_foreign && access.buffer.access == KM_WRITE && use.touch != Touch::Read &&
        earlier.touch != Touch::Read)
      return report(launch, "output-race", where(earlier, line, bytes),
                    "another workgroup has already written this byte");
    const bool is_spare = !is_foreign && launch.has(KM_SPARE_READS);
    if (is_spare && min(use.touch, earlier.touch) == Touch::Read &&
        max(use.touch, earlier.touch) == Touch::Update)
      return warn(
          launch, "load-beside-atomic", where(earlier, line, bytes),
          "one wave loads what another of its workgroup changes atomically, so it may get either value");
    if (is_spare && use.touch == Touch::Read && access.result)
      return hold_back(launch, lanes_at(line, bytes), "global-race", where(earlier, line, bytes),
                       "this wave reads and uses a byte that wave %d %s, and nothing orders the two",
                       earlier.wave, then[int(earlier.touch)]);
    report(launch, "global-race", where(earlier, line, bytes),
           "this wave %s a byte that %s %s, and nothing orders the two%s", now[int(use.touch)],
           is_foreign ? "another workgroup" : Name("wave %d", earlier.wave).text, then[int(earlier.touch)],
           is_foreign ? "" : wave_size_hint(wave, earlier.wave));
  }

  // Workgroups have caches of their own, so order alone does not bring a write from one to another.
  [[gnu::noinline]] void check_fences(const Use& write, u64 line, u64 bytes) const {
    const Cures& cures = *launch.architecture.cures;
    const bool cached = launch.architecture.scoped_caches && write.scope != Scope::Device;
    const WaveClock& order_clock = wave.order_clock;
    const bool needs_acquire = use.touch == Touch::Read && use.scope != Scope::Device;
    if (order.is_released(write.moment(), cached,
                          needs_acquire ? order_clock.acquired : order_clock.observed))
      return;
    if (!order.is_released(write.moment(), cached, order_clock.observed))
      return report(launch, "missing-fence", where(write, line, bytes),
                    "another workgroup wrote this byte and then signalled, with no release between: it needs "
                    "__threadfence() or a releasing atomic (%s)",
                    cached ? "buffer_wbl2 sc1" : cures.release);
    report(launch, "missing-fence", where(write, line, bytes),
           "this wave reads what another workgroup wrote, with no acquire since its signal: it needs "
           "__threadfence() or an acquiring atomic (%s)",
           cures.acquire);
  }

  // Where a workgroup's waves have two caches between them, neither does a barrier.
  [[gnu::noinline]] void check_barrier_fences(const Use& write, u64 line, u64 bytes) const {
    const Cures& cures = *launch.architecture.cures;
    const bool released = write.time <= wave.workgroup->waves[write.wave]->order_clock.arrived_before_barrier;
    const bool acquired =
        use.touch != Touch::Read || use.scope != Scope::None || write.time <= wave.order_clock.refreshed;
    if (!released || !acquired)
      report(launch, "missing-fence", where(write, line, bytes),
             "wave %d wrote this byte before a barrier that has no fence for global memory: it needs "
             "__syncthreads() (%s %s the barrier)",
             write.wave, released ? cures.acquire_in_workgroup : cures.release,
             released ? "after" : "before");
  }

  // Returns whether the new access stands for the earlier one from now on.
  bool compare(const Use& earlier, u64 line, u64 bytes) {
    const bool is_near = earlier.workgroup == use.workgroup;
    const bool is_alike = earlier.touch == use.touch && earlier.scope == use.scope;
    const bool overwrites = use.touch == Touch::Write && use.scope == Scope::None;
    if (is_near && earlier.wave == use.wave) return is_alike || overwrites;
    if (is_near && earlier.time <= wave.workgroup->waves[earlier.wave]->order_clock.before_barrier) {
      if (launch.spans_two_caches() && earlier.touch != Touch::Read && !both_atomic(earlier, use))
        check_barrier_fences(earlier, line, bytes);
      return is_alike || overwrites;
    }
    if ((earlier.touch == Touch::Read && use.touch == Touch::Read) || both_atomic(earlier, use)) return false;
    if (!order.precedes(earlier.moment(), wave))
      unordered(earlier, line, bytes);
    else if (!is_near && earlier.touch != Touch::Read)
      check_fences(earlier, line, bytes);
    return overwrites;
  }

  // Two uses can share a record if whatever comes after one comes after the other.
  bool can_join(const Use& earlier) const {
    return earlier.offset == use.offset && earlier.workgroup == use.workgroup && earlier.wave == use.wave &&
           earlier.agreed == use.agreed &&
           earlier.time >
               max(max(wave.order_clock.published, wave.at_barrier.time), wave.workgroup->barrier_time);
  }

  bool can_merge(const Use& a, const Use& b) const {
    return a.offset == b.offset && a.share == b.share && a.agreed == b.agreed &&
           order.is_cut_off(a.workgroup) && order.is_cut_off(b.workgroup);
  }

  void add(u64 line, u64 bytes) {
    u32& first = access.buffer.lines[line];
    u64 needed = bytes;
    int sharers = 0;
    Use *own = nullptr, *last = nullptr;
    use.agreed = false;
    for (u32* link = &first; *link;) {
      const u32 at = *link;
      Use& earlier = uses[at];
      if (const u64 shared = earlier.bytes & bytes) {
        if (compare(earlier, line, shared)) {
          earlier.bytes &= ~bytes;
        } else if (earlier.touch == use.touch && earlier.scope == use.scope) {
          // Whatever would race with this access races with that one too.
          if (order.is_cut_off(earlier.workgroup) || ++sharers >= kMaxSharers) needed &= ~shared;
        }
      }
      if (last && can_merge(*last, earlier)) {
        last->bytes |= earlier.bytes;
        earlier.bytes = 0;
      }
      if (earlier.bytes) {
        if (can_join(earlier)) own = &earlier;
        last = &earlier;
        link = &earlier.next;
      } else {
        *link = earlier.next;
        earlier.next = unused;
        unused = at;
      }
    }
    if (own) own->bytes |= needed;
    if (own || !needed) return;
    if (!unused) {
      if (uses.size >> 32) out_of_host_memory(launch);
      unused = uses.size;
      uses.add({});
    }
    const u32 at = unused;
    unused = uses[at].next;
    uses[at] = use;
    uses[at].bytes = needed;
    uses[at].next = first;
    first = at;
  }

  void run() {
    u64 line = 0, bytes = 0;
    access.each_run([&](int, u64 at, u64 size) {
      each_word(at, size, [&](u64 next_line, u64 mask) {
        if (next_line != line && bytes) add(line, bytes);
        bytes = next_line == line ? bytes | mask : mask;
        line = next_line;
      });
    });
    add(line, bytes);
  }

  // An atomic on 8 or 16 bits is a compare-and-swap of their dword, so only the bytes that it changes count.
  void run_compare_and_swap() {
    for (int lane : Each{access.lanes}) {
      const u64 at = access.at(lane), changes = changes_of(access, lane);
      for (int i = 0; i < access.bytes; ++i)
        if (bits(changes, 8 * i, 8)) add((at + i) / kLine, u64{1} << (at + i) % kLine);
    }
  }

  // The bits that a lane's compare-and-swap flips.
  static u64 changes_of(const Access& access, int lane) {
    u64 old = 0;
    memcpy(&old, access.buffer.data + access.at(lane), access.bytes);
    return old ^ access.inst.meaning->atomic(old, access.value(access.data, lane),
                                             access.value(access.data2, lane));
  }
};
