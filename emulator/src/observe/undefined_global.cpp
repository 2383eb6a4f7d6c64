#include <utility>

#include "observe/undefined_memory.h"

bool lane_sends_undefined(const Access& access, int lane) {
  const Definedness& undefined = access.wave.undefined;
  u32 sent = 0;
  for (int row = 0; row < access.rows(); ++row)
    sent |= undefined.bits(access.data + row, lane) |
            (access.data2 ? undefined.bits(access.data2 + row, lane) : 0);
  if (!sent || !undefined.origin(access.data).inactive) return sent;
  undefined_use(access.wave, access.data, "the atomic's result", access.where(lane, access.at(lane)));
  return false;
}

void return_old_value(const Access& access, int lane, bool undefined) {
  if (undefined) access.wave.pass_origin(access.inst.dst);
  for (int row = 0; access.result && row < access.rows(); ++row)
    access.wave.undefined.set(access.result + row, Row(undefined ? ~0u : 0), u64{1} << lane);
}

void UndefinedGlobal::allocated(const Buffer& buffer, const km_region& region) {
  states_.reset(buffer) = {InitialisedBytes(region.size, region.initialised, region.known), region.known,
                           region.optional, region.is_workspace};
  if (buffer.access == KM_WRITE) outputs_.push_back(&buffer);
}

void UndefinedGlobal::freed(const Buffer& buffer) {
  if (u64* const known = states_[buffer].callers_known) states_[buffer].bytes.copy_to(known);
  states_.reset(buffer);
  if (buffer.access == KM_WRITE) std::erase(outputs_, &buffer);
}

InitialisedBytes& UndefinedGlobal::about_to_read(Stretch from) {
  State& state = states_[from.buffer];
  if (state.bytes.missing()) state.host.find(from, state.bytes);
  return state.bytes;
}

void UndefinedGlobal::fill_missing(Stretch stretch, u8 filler) {
  const InitialisedBytes& bytes = about_to_read(stretch);
  const u64 missing = bytes.count_missing(stretch.at, stretch.size);
  if (missing == stretch.size) memset(stretch.buffer.data + stretch.at, filler, stretch.size);
  if (!missing || missing == stretch.size) return;
  each_word(stretch.at, stretch.size, [&](u64 line, u64 wanted) {
    const u64 known = bytes.read(64 * line, min<u64>(stretch.buffer.size - 64 * line, 64));
    for (int i : Each{wanted & ~known}) stretch.buffer.data[64 * line + i] = filler;
  });
}

void UndefinedGlobal::host_wrote(Stretch to) {
  State& state = states_[to.buffer];
  state.host.begin_use(to.buffer, state.bytes);
  state.bytes.learn(to.at, to.size);
}

// Undefined bytes that reach the host's memory have been warned of, and the host may replace them unseen.
void UndefinedGlobal::copied(Stretch to, Stretch from) {
  if (!count_uninitialised(from) || to.buffer.access == KM_SHARED) return host_wrote(to);
  State& state = states_[to.buffer];
  state.host.begin_use(to.buffer, state.bytes);
  state.host.note_junk();
  state.bytes.copy(to.at, states_[from.buffer].bytes, from.at, to.size);
}

[[gnu::always_inline]] bool UndefinedGlobal::reaches_missing(const Access& access) {
  const InitialisedBytes& bytes = states_[access.buffer].bytes;
  if (!bytes.missing()) return false;
  u64 missing = 0;
  access.each_run([&](int, u64 at, u64 size) {
    if (bytes.count_missing(at, size)) missing += count_uninitialised({access.buffer, at, size});
  });
  return missing;
}

void UndefinedGlobal::access(const Access& access) {
  Wave& wave = access.wave;
  InitialisedBytes& bytes = states_[access.buffer].bytes;
  if (bytes.missing()) states_[access.buffer].host.begin_use(access.buffer, bytes);
  if (!access.data) {
    if (!wave.sanitize) return;
    reaches_missing(access) ? load_undefined(access) : define_result(access);
    if (u64& lanes = wave.launch->held_back_lanes) [[unlikely]] {
      const Row all[4] = {~0u, ~0u, ~0u, ~0u};
      give_undefined_bits(access, all, std::exchange(lanes, 0));
    }
    return;
  }
  check_branches(access);
  const bool is_update = access.touch() == Touch::Update, sends = sends_undefined(access);
  if (is_update && wave.sanitize && (reaches_missing(access) || sends)) return update(access);
  if (bytes.missing()) access.each_run([&](int, u64 at, u64 size) { bytes.learn(at, size); });
  if (sends) check_stored(access);
  define_result(access);
}

[[gnu::noinline]] void UndefinedGlobal::load_undefined(const Access& access) {
  const InitialisedBytes& bytes = states_[access.buffer].bytes;
  u8 packed[kMaxPacked] = {};
  for (int lane : Each{access.lanes})
    for (int i : Each{bytes.read(access.at(lane), access.bytes) ^ ones(access.bytes)})
      packed[lane * access.bytes + i] = 255;
  Row undefined[4];
  access.unpack(undefined, packed);
  give_undefined_bits(access, undefined, access.lanes);
}

[[gnu::noinline]] void UndefinedGlobal::check_stored(const Access& access) {
  // The device library sends whole packets to the host, whatever part of them it has filled.
  if (access.buffer.tag == KM_RUNTIME) return;
  const u32 used = ones(8 * min(access.bytes, 4)) << access.shift();
  for (int row = 0; row < access.rows(); ++row) {
    const int reg = access.data + row;
    Row undefined;
    access.wave.undefined.read(reg, undefined);
    const u64 bad = nonzero(undefined & used) & access.lanes;
    const Origin origin = access.wave.undefined.origin(reg);
    if (bad && (!states_[access.buffer].is_workspace || origin.computed || origin.inactive))
      return undefined_use(access.wave, reg, "the stored value",
                           access.where(lowest(bad), access.at(lowest(bad))));
    if (bad) copy_undefined(access, row, undefined, bad);
  }
}

// The bytes that a copy leaves undefined stay so, unless the host may write them unseen.
void UndefinedGlobal::copy_undefined(const Access& access, int row, const Row& undefined, u64 lanes) {
  Launch& launch = *access.wave.launch;
  const u32 origin = access.wave.undefined.origin(access.data + row).offset;
  if (report_held_back(launch, origin)) return;
  Where where = access.where(lowest(lanes), access.at(lowest(lanes)));
  if (origin) where.related = origin;
  warn(launch, "uninitialised-copy", where, "bytes that were never initialised are copied to global memory");
  states_[access.buffer].host.note_junk();
  for (int lane : Each{access.buffer.access == KM_SHARED ? 0 : lanes})
    for (int i = 0; i < min(access.bytes, 4); ++i)
      if (bits(lanes_of(undefined)[lane], access.shift() + 8 * i, 8))
        states_[access.buffer].bytes.write(access.at(lane) + 4 * row + i, 1, 0);
}

[[gnu::noinline]] void UndefinedGlobal::update(const Access& access) {
  InitialisedBytes& bytes = states_[access.buffer].bytes;
  for (int lane : Each{access.lanes}) {
    const u64 at = access.at(lane);
    const bool old = bytes.count_missing(at, access.bytes), sent = lane_sends_undefined(access, lane);
    if (sent || (old && !access.inst.has(kSwaps)))
      undefined_use(access.wave, sent ? access.data : kFirstConstant, "the atomic's result",
                    access.where(lane, at));
    bytes.learn(at, access.bytes);
    return_old_value(access, lane, old);
  }
}

// A launch writes every byte of an output.
void UndefinedGlobal::finish_launch(Launch& launch) {
  if (!launch.has(KM_SANITIZE) || launch.follows_undefined || launch.has(KM_MORE_FOLLOW)) return;
  for (const Buffer* output : outputs_) {
    const State& state = states_[*output];
    if (!state.bytes.missing()) continue;
    u64 first = 0, count = 0;
    each_word(0, output->size, [&](u64 word, u64 mask) {
      mask &= ~state.bytes.read(64 * word, 64) & ~(state.optional ? state.optional[word] : 0);
      if (mask && !count) first = 64 * word + lowest(mask);
      count += __builtin_popcountll(mask);
    });
    if (count)
      report(launch, "output-unwritten", {.address = output->address + first},
             "%llu of %llu bytes were never written", (unsigned long long)count,
             (unsigned long long)output->size);
  }
}
