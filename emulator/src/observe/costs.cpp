#include "observe/costs.h"

namespace {

// How many 64-byte lines an access touches.
u64 count_lines(const Access& access) {
  const u64 address = access.buffer.address;
  if (access.footprint.dense) return (address + access.end - 1) / 64 - (address + access.begin) / 64 + 1;
  const Row starts = access.footprint.offsets - access.footprint.least + u32((address + access.begin) % 64);
  const Row first = starts / 64, last = (starts + u32(access.bytes - 1)) / 64;
  // Mostly each lane starts in or above the line where the one before it ended.
  Row before;
  from_lane_below(before, last);
  const u64 lanes = access.lanes, later = lanes & (lanes - 1);
  if (later == (lanes & lanes << 1) && !(lanes_where((first < before) | (last < first)) & later))
    return 1 + __builtin_popcountll(lanes_where(first != before) & later) +
           __builtin_popcountll(lanes_where(last != first) & lanes);

  u32 lines[2 * kLanes], top = 0;
  int count = 0;
  const auto add = [&](u32 line) {
    int seen = line > top ? -1 : count - 1;
    while (seen >= 0 && lines[seen] != line) --seen;
    if (seen < 0) lines[count++] = line;
    top = max(top, line);
  };
  for (int lane : Each{lanes & (lanes_where((first != before) | (last != before)) | ~(lanes << 1))}) {
    add(lanes_of(first)[lane]);
    add(lanes_of(last)[lane]);
  }
  return count;
}

// The passes that LDS needs for lanes that it serves together. A bank gives one dword a pass, to any number
// of lanes, but an atomic updates it for one lane at a time.
u32 count_passes(const Access& access, u64 lanes, u32 banks) {
  u32 seen[4 * kLanes], count = 0, most = 1;
  u8 queued[64] = {};
  for (int lane : Each{lanes}) {
    for (int row = 0; row < access.rows(); ++row) {
      const u32 dword = access.at(lane) / 4 + row;
      u8& queue = queued[dword % 64 & (banks - 1)];
      bool shared = false;
      for (u32 i = count; queue && !shared && i--;) shared = seen[i] == dword;
      if (shared && access.touch() != Touch::Update) continue;
      seen[count++] = dword;
      most = max<u32>(most, ++queue);
    }
  }
  return most;
}

// LDS serves a wave in groups of as many lanes as its banks have room for.
u32 count_conflicts(const Access& access) {
  if (access.is_whole_and_dense()) return 0;
  const Architecture& architecture = access.wave.launch->architecture;
  const bool reads = access.touch() == Touch::Read;
  // The two halves of a pair pass like writes, even where single reads have more banks.
  const u32 banks = reads && !access.inst.has(kPair) ? architecture.card.banks_for_reads : 32;
  const int size = banks / (access.rows() == 3 ? 4 : access.rows());
  u32 conflicts = 0;
  const auto add = [&](u64 group) { conflicts += count_passes(access, access.lanes & group, banks) - 1; };
  if (!reads || access.bytes != 16 || architecture.wide_reads == WideReads::InOrder) {
    for (int first = 0; first < access.wave.width; first += size) add(ones(size) << first);
    return conflicts;
  }
  // In each 32 lanes: 0-3 go with 20-23, 4-7 with 16-19, 8-11 with 28-31, and 12-15 with 24-27.
  constexpr u64 kCrossed[] = {0x00f0'000f, 0x000f'00f0, 0xf000'0f00, 0x0f00'f000};
  for (int first = 0; first < access.wave.width; first += 32) {
    if (architecture.wide_reads == WideReads::Crossed) {
      for (u64 group : kCrossed) add(group << first);
    } else {
      add((kCrossed[0] | kCrossed[3]) << first);
      add((kCrossed[1] | kCrossed[2]) << first);
    }
  }
  return conflicts;
}

}  // namespace

void add_costs(const Access& access, km_step& step) {
  if (access.space == kLdsSpace) {
    step.bank_conflicts += count_conflicts(access);
  } else if (access.space == kScratchSpace) {
    ++step.scratch_accesses;
  } else if (access.inst.unit == Unit::VectorMemory) {
    const u64 lines = count_lines(access);
    (access.data ? step.store_transactions : step.load_transactions) += lines;
    step.ideal_transactions +=
        min<u64>(lines, divide_up(__builtin_popcountll(access.lanes) * access.bytes, 64));
  }
}
