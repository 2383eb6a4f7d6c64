// The `uninitialised` sanitizer, in memory. LDS and scratch keep the undefined bits that are stored in them.
// Global memory only knows which bytes are initialised. Storing undefined bits there is a fault, unless they
// are a plain copy, such as a struct's padding, into memory that is not about to be checked.
#include "machine/transfer.h"
#include "observe/undefined.h"

namespace {

bool has_undefined(const Access& access) {
  const Buffer& buffer = access.buffer;
  if (buffer.undefined) {
    return by_size(access.bytes, [&]<int Bytes>() {
      // Twelve bytes are seen as two overlapping halves, like the rest.
      using Half = Unsigned<Bytes == 12 ? 8 : min(Bytes, 8)>;
      Half any = 0;
#pragma clang loop unroll_count(8) vectorize(disable)
      for (int lane = 0; lane < (access.width & -32); ++lane) {
        const u8* const place = buffer.undefined + lanes_of(access.offsets)[lane];
        any |= peek<Half>(place) | peek<Half>(place + Bytes - sizeof(Half));
      }
      return any != 0;
    });
  }
  u64 missing = 0;
  if (buffer.known.missing)
    access.each_run([&](int, u64 at, u64 size) { missing += buffer.known.count_missing(at, size); });
  return missing;
}

[[gnu::noinline]] void load_undefined(const Access& access) {
  Row undefined[4];
  if (access.buffer.undefined) {
    access.read(undefined, access.buffer.undefined);
  } else {
    u8 packed[kMaxPacked] = {};
    for (int lane : Each{access.lanes})
      for (int i = 0; i < access.bytes; ++i)
        packed[lane * access.bytes + i] = access.buffer.known.has(access.at(lane) + i) ? 0 : 255;
    access.unpack(undefined, packed);
  }
  access.wave.pass_origin(access.inst.dst);
  for (int row = 0; row < access.rows(); ++row)
    access.wave.set_undefined(access.result + row, undefined[row], access.lanes, access.keep());
}

[[gnu::noinline]] void load_held_back(const Access& access, u64& lanes) {
  access.wave.pass_origin(access.inst.dst);
  for (int row = 0; row < access.rows(); ++row)
    access.wave.set_undefined(access.result + row, Row(~0u), lanes, access.keep());
  lanes = 0;
}

void watch_load(const Access& access) {
  if (has_undefined(access))
    load_undefined(access);
  else
    for (int row = 0; row < access.rows(); ++row)
      access.wave.define(access.result + row, access.lanes, access.keep());
  if (u64& lanes = access.wave.launch->held_back_lanes) load_held_back(access, lanes);
}

bool sends_undefined(const Access& access) {
  u64 lanes = 0;
  for (int row = 0; row < access.rows(); ++row) lanes |= access.wave.shadow(access.data + row).lanes;
  return lanes & access.lanes;
}

void store_in_mirror(const Access& access) {
  if (!sends_undefined(access)) {
    return by_size(access.bytes, [&]<int Bytes>() {
#pragma clang loop unroll_count(8) vectorize(disable)
      for (int lane = 0; lane < (access.width & -32); ++lane)
        memset(access.buffer.undefined + lanes_of(access.offsets)[lane], 0, Bytes);
    });
  }
  Row undefined[4];
  for (int row = 0; row < access.rows(); ++row) {
    const int reg = access.data + row;
    access.wave.undefined(reg, undefined[row]);
    if (!access.wave.origins[reg].inactive) continue;
    // Memory keeps no origins, so a value from an inactive lane is followed no further.
    const u64 lanes = nonzero(undefined[row]) & access.lanes;
    if (lanes && access.space == kLdsSpace)
      undefined_use(access.wave, reg, "the stored value", {lowest(lanes)});
    undefined[row] = 0;
  }
  access.write(access.buffer.undefined, undefined);
}

void learn(const Access& access) {
  Known& known = access.buffer.known;
  if (known.missing) access.each_run([&](int, u64 at, u64 size) { known.learn(at, size); });
}

// The bytes that a copy leaves undefined stay so, unless the host may write them unseen.
void copy_undefined(const Access& access, int row, const Row& undefined, u64 lanes) {
  Launch& launch = *access.wave.launch;
  Buffer& buffer = access.buffer;
  if (report_held_back(launch, access.wave.origins[access.data + row].offset)) return;
  Where where = access.where(lowest(lanes), access.at(lowest(lanes)));
  if (const u32 origin = access.wave.origins[access.data + row].offset) where.related = origin;
  warn(launch, "uninitialised-copy", where, "bytes that were never initialised are copied to global memory");
  for (int lane : Each{buffer.access == KM_SHARED ? 0 : lanes})
    for (int i = 0; i < min(access.bytes, 4); ++i)
      if (bits(lanes_of(undefined)[lane], access.shift() + 8 * i, 8) &&
          !buffer.known.forget(access.at(lane) + 4 * row + i, buffer.size))
        out_of_host_memory(launch);
}

[[gnu::noinline]] void check_stored(const Access& access) {
  // The device library sends whole packets to the host, whatever part of them it has filled.
  if (access.buffer.tag == KM_RUNTIME) return;
  const u32 used = ones(8 * min(access.bytes, 4)) << access.shift();
  for (int row = 0; row < access.rows(); ++row) {
    const int reg = access.data + row;
    Row undefined;
    access.wave.undefined(reg, undefined);
    const u64 bad = nonzero(undefined & used) & access.lanes;
    const Origin origin = access.wave.origins[reg];
    if (bad && (access.buffer.is_operand || origin.computed || origin.inactive))
      return undefined_use(access.wave, reg, "the stored value",
                           access.where(lowest(bad), access.at(lowest(bad))));
    if (bad) copy_undefined(access, row, undefined, bad);
  }
}

void watch_store(const Access& access) {
  if (access.buffer.undefined) return store_in_mirror(access);
  learn(access);
  if (sends_undefined(access)) check_stored(access);
}

[[gnu::noinline]] void watch_update(const Access& access) {
  Wave& wave = access.wave;
  Buffer& buffer = access.buffer;
  for (int lane : Each{access.lanes}) {
    const u64 at = access.at(lane);
    u64 old = buffer.known.count_missing(at, access.bytes), sent = 0;
    if (buffer.undefined) memcpy(&old, buffer.undefined + at, access.bytes);
    for (int row = 0; row < access.rows(); ++row)
      sent |= wave.undefined(access.data + row, lane) |
              (access.data2 ? wave.undefined(access.data2 + row, lane) : 0);
    if (sent && wave.origins[access.data].inactive) {
      undefined_use(wave, access.data, "the atomic's result", access.where(lane, at));
      sent = 0;
    }
    const bool tainted = sent || (old && !access.inst.has(kSwaps));
    if (buffer.undefined)
      memset(buffer.undefined + at, tainted ? 255 : 0, access.bytes);
    else if (tainted)
      undefined_use(wave, sent ? access.data : kFirstConstant, "the atomic's result", access.where(lane, at));
    buffer.known.learn(at, access.bytes);
    if (old) wave.pass_origin(access.inst.dst);
    for (int row = 0; access.result && row < access.rows(); ++row) {
      if (old)
        wave.set_undefined(access.result + row, Row(~0u), u64{1} << lane);
      else
        wave.define(access.result + row, u64{1} << lane);
    }
  }
}

// It joins every launch, so that a later one with sanitizers knows what this one wrote.
class UndefinedMemory : public Observer {
  u32 spaces(const Launch& launch) const override {
    return launch.has(KM_SANITIZE) ? ones(kSpaces) : 1 << kGlobalSpace;
  }

  void start_workgroup(Workgroup& workgroup) override {
    if (!workgroup.waves[0]->sanitize) return;
    workgroup.lds.undefined = workgroup.lds_undefined;
    memset(workgroup.lds_undefined, 255, workgroup.lds.size);
  }

  void access(const Access& access) override {
    if (!access.wave.sanitize) {
      if (access.data) learn(access);
      return;
    }
    if (access.wave.branched_on && access.data && access.space != kScratchSpace)
      report_held_back(*access.wave.launch, access.wave.branched_on);
    switch (access.touch()) {
      case Touch::Read:
        return watch_load(access);
      case Touch::Write:
        return watch_store(access);
      case Touch::Update:
        return watch_update(access);
    }
  }
};

}  // namespace

Observer* new_undefined_memory() { return create<UndefinedMemory>(); }
