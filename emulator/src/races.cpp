// The memory sanitizers that keep history: who wrote each output byte, and who touched each byte of LDS.
#include "memory.h"

static void claim(Wave& wave, Buffer& buffer, u64 offset, u64 bytes, int lane, int lane_bytes) {
  Machine& machine = *wave.machine;
  for (u64 at = offset, end = offset + bytes; at < end; at = (at | 63) + 1) {
    Line& line = buffer.lines[at / 64];
    const u64 wanted = ones(end - at) << at % 64;
    if (line.workgroup != machine.workgroup_number) line = {line.written, 0, machine.workgroup_number};
    if (const u64 taken = wanted & line.written & ~line.own) {
      const u64 first = (at & ~u64{63}) + lowest(taken);
      fault(machine, "output-race", {lane + int((first - offset) / lane_bytes), buffer.address + first},
            "another workgroup has already written this byte");
    }
    line.written |= wanted;
    line.own |= wanted;
  }
}

void claim_output(Wave& wave, Buffer& buffer, const u64* offsets, u64 lanes, int bytes) {
  while (lanes) {  // one run of neighbouring lanes at a time
    const int first = lowest(lanes);
    int end = first + 1;
    while (end < kLanes && bit(lanes, end) && offsets[end] == offsets[end - 1] + bytes) ++end;
    claim(wave, buffer, offsets[first], (end - first) * bytes, first, bytes);
    lanes &= ~ones(end);
  }
}

bool is_written(const Buffer& buffer, u64 offset) {
  return bit(buffer.lines[offset / 64].written, offset % 64);
}

void check_outputs_written(Machine& machine) {
  for (const Buffer* buffer = machine.buffers; buffer != machine.buffers + machine.launch->region_count;
       ++buffer) {
    if (!buffer->lines) continue;
    u64 missing = 0, first = 0;
    for (u64 at = 0; at < buffer->size; at += 64) {
      const u64 unwritten = ~buffer->lines[at / 64].written & ones(buffer->size - at);
      if (unwritten && !missing) first = at + lowest(unwritten);
      missing += __builtin_popcountll(unwritten);
    }
    if (missing)
      fault(machine, "output-unwritten", {.address = buffer->address + first},
            "%llu of %llu bytes were never written", (unsigned long long)missing,
            (unsigned long long)buffer->size);
  }
}

// A stamp is the barrier interval above five bits for the wave.
constexpr u32 kSeveralWaves = kMaxWaves, kWaveBits = 5;

void next_interval(Machine& machine) {
  if (++machine.interval < 1 << (32 - kWaveBits)) return;
  memset(&machine.stamps, 0, sizeof machine.stamps);
  machine.interval = 1;
}

static void check_lane(Wave& wave, Touch touch, u32 offset, int bytes, int lane, const u8* stored) {
  Machine& machine = *wave.machine;
  LdsStamps& stamps = machine.stamps;
  const u32 own = machine.interval << kWaveBits | wave.index;
  const auto foreign = [&](u32 stamp) { return stamp != own && stamp >> kWaveBits == machine.interval; };
  const auto race = [&](u32 at, u32 stamp, const char* earlier) {
    constexpr const char* verbs[] = {"reads", "writes", "updates"};
    const u32 other = bits(stamp, 0, kWaveBits);
    fault(machine, "lds-race", {lane, kLdsAperture + at, machine.stamps.offset[at]},
          "this wave %s a byte of LDS that %s %s, with no barrier between", verbs[int(touch)],
          other == kSeveralWaves ? "other waves" : Name("wave %u", other).text, earlier);
  };
  u32* const mine = touch == Touch::Read    ? stamps.read
                    : touch == Touch::Write ? stamps.written
                                            : stamps.updated;
  for (u32 at = offset; at < offset + bytes; ++at) {
    // Waves that store the same value in one place agree, whichever comes first, and may read it back.
    const bool agrees = stored && stored[at - offset] == machine.lds_bytes[at] &&
                        stamps.written[at] >> kWaveBits == machine.interval;
    if (agrees && !foreign(stamps.updated[at]) &&
        (!foreign(stamps.read[at]) || foreign(stamps.written[at]))) {
      stamps.written[at] = own;
      continue;
    }
    if (foreign(stamps.written[at])) race(at, stamps.written[at], "wrote");
    if (touch != Touch::Read && foreign(stamps.read[at])) race(at, stamps.read[at], "read");
    if (touch != Touch::Update && foreign(stamps.updated[at])) race(at, stamps.updated[at], "updated");
    mine[at] = foreign(mine[at]) ? own - wave.index + kSeveralWaves : own;
    stamps.offset[at] = wave.current->offset;
  }
}

// Stamps the lanes that no other wave's access comes near, and returns the rest.
template <int Bytes>
static u64 stamp_quiet_lanes(Wave& wave, Touch touch, const u64* offsets, u64 lanes) {
  using Stamps = u32 __attribute__((ext_vector_type(Bytes)));
  LdsStamps& stamps = wave.machine->stamps;
  const u32 interval = wave.machine->interval, own = interval << kWaveBits | wave.index;
  const auto foreign = [&](const u32* from) {
    const auto stamp = peek<Stamps>(from);
    return (stamp != own) & (stamp >> kWaveBits == interval);
  };
  u64 rest = 0;
  for (int lane : Each{lanes}) {
    const u64 at = offsets[lane];
    const auto read = foreign(stamps.read + at),
               changed = foreign(stamps.written + at) | foreign(stamps.updated + at);
    if (__builtin_reduce_or(touch == Touch::Read ? changed : changed | read)) {
      rest |= u64{1} << lane;
      continue;
    }
    poke((touch == Touch::Read ? stamps.read : stamps.written) + at,
         read ? Stamps(own - wave.index + kSeveralWaves) : Stamps(own));
    poke(stamps.offset + at, Stamps(wave.current->offset));
  }
  return rest;
}

void expect_in_lds(Wave& wave, const u64* offsets, u64 lanes, int bytes) {
  wave.machine->loads_to_lds = true;
  for (int lane : Each{lanes})
    for (int at = 0; at < bytes; at += 4)
      wave.machine->lds_loads[(offsets[lane] + at) / 4] = {wave.issued[kVmem] + 1, wave.current->offset,
                                                           wave.index};
}

static void check_arrived_in_lds(Machine& machine, const u64* offsets, u64 lanes, int bytes) {
  for (int lane : Each{lanes}) {
    for (u64 at = offsets[lane]; at < offsets[lane] + bytes; at += 4) {
      const LdsLoad& load = machine.lds_loads[at / 4];
      const Wave& loader = machine.waves[load.wave];
      if (load.wave < machine.wave_count && loader.state != State::Ended &&
          load.ticket > loader.arrived[kVmem])
        fault(machine, "missing-wait", {lane, kLdsAperture + at, load.offset},
              "LDS is read while a load of wave %d may still be filling it", load.wave);
    }
  }
}

void check_lds_races(Wave& wave, Touch touch, const u64* offsets, u64 lanes, int bytes,
                     const u8 (*stored)[16]) {
  if (wave.machine->loads_to_lds && touch != Touch::Write)
    check_arrived_in_lds(*wave.machine, offsets, lanes, bytes);
  if (wave.machine->wave_count == 1) return;
  constexpr decltype(&stamp_quiet_lanes<1>) by_size[] = {stamp_quiet_lanes<1>, stamp_quiet_lanes<2>,
                                                         stamp_quiet_lanes<4>, stamp_quiet_lanes<8>,
                                                         stamp_quiet_lanes<16>};
  if (touch != Touch::Update && bytes != 12) lanes = by_size[lowest(bytes)](wave, touch, offsets, lanes);
  for (int lane : Each{lanes})
    check_lane(wave, touch, offsets[lane], bytes, lane, stored ? stored[lane] : nullptr);
}
