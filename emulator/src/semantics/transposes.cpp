// Loads after which the lanes exchange items, so that a matrix lies as a matrix instruction wants it.
#include "machine/undefined_uses.h"
#include "semantics/meanings.h"
#include "semantics/memory.h"

namespace {

// What a lane has loaded.
struct Loader {
  int lane, item;
};
// Says where item `n` of a lane's result comes from.
using Exchange = Loader (*)(int lane, int n);

// CDNA4: each 16 lanes read a matrix of 16 columns, row by row, and lane i receives column i.
template <int Count>
Loader by_columns(int lane, int n) {
  return {(lane & 48) + n * (16 / Count) + (lane & 15) / Count, lane % Count};
}

Loader within_eights(int lane, int n) { return {(lane & ~7) + n, lane & 7}; }
Loader bytes_from_lds(int lane, int n) {
  return {(lane & 16) + (lane & 8) / 2 + n % 4 + n / 4 * 8, lane & 7};
}
Loader sixes(int lane, int n) { return {lane / 16 * 4 + n % 4 + n / 4 * 8, lane & 15}; }
Loader nibbles(int lane, int n) { return {lane / 16 * 8 + n % 8 + n / 8 * 16, lane & 15}; }

// Only `loaders` lanes have loaded. In a wider wave, the later half of each one's result lies 32 lanes on.
template <int Width, Exchange From>
void exchange(Row* to, const Row* loaded, int bytes, int loaders, int width) {
  using Bits = unsigned __int128;
  const int count = 8 * bytes / Width * loaders / width;
  Bits items[kLanes] = {};
  for (int lane = 0; lane < loaders; ++lane)
    for (int row = 0; row < bytes / 4; ++row) items[lane] |= Bits{lanes_of(loaded[row])[lane]} << 32 * row;
  for (int lane = 0; lane < width; ++lane) {
    Bits result = 0;
    for (int n = 0; n < count; ++n) {
      const auto [from, item] = From(lane % loaders, lane / loaders * count + n);
      result |= (items[from] >> item * Width & ones(Width)) << n * Width;
    }
    for (int row = 0; row < count * Width / 32; ++row) lanes_of(to[row])[lane] = result >> 32 * row;
  }
}

// CDNA4's usual width, as two shuffles for each group. A row of the matrix is the two dwords of four lanes.
template <>
void exchange<16, by_columns<4>>(Row* to, const Row* loaded, int, int, int) {
  using Group = Vector<u16, 32>;
  for (int first = 0; first < kLanes; first += 16) {
    const Group a = peek<Group>(lanes_of(loaded[0]) + first), b = peek<Group>(lanes_of(loaded[1]) + first);
    poke(lanes_of(to[0]) + first,
         __builtin_shufflevector(a, b, 0, 8, 1, 9, 32, 40, 33, 41, 2, 10, 3, 11, 34, 42, 35, 43, 4, 12, 5, 13,
                                 36, 44, 37, 45, 6, 14, 7, 15, 38, 46, 39, 47));
    poke(lanes_of(to[1]) + first,
         __builtin_shufflevector(a, b, 16, 24, 17, 25, 48, 56, 49, 57, 18, 26, 19, 27, 50, 58, 51, 59, 20, 28,
                                 21, 29, 52, 60, 53, 61, 22, 30, 23, 31, 54, 62, 55, 63));
  }
}

void load_and_exchange(Wave& wave, const Inst& inst, void (*exchange)(Row*, const Row*, int, int, int)) {
  const bool in_lds = inst.unit == Unit::Lds;
  if (!wave.exec()) return issue(wave, inst, in_lds ? kLdsCounter : kVmem);
  if (wave.exec() != wave.all_lanes)
    fault(*wave.launch, "unsupported-mode", {}, "a transposing load needs every lane enabled");
  const int loaders = in_lds ? wave.width : kHalfLanes;
  Transfer transfer(wave, inst);
  transfer.result = kSpare;
  if (wave.tail_may_be_undefined)
    for (int source : {kAddress, kBase}) require_defined(wave, inst.src[source], ones(loaders), "an address");
  if (in_lds)
    transfer.lds(wave.v(inst.src[kAddress].reg), inst.imm, wave.all_lanes);
  else
    access_global(transfer, ones(loaders));
  issue(wave, inst, in_lds ? kLdsCounter : kVmem);

  exchange(&wave.v(inst.dst.reg), &wave.v(kSpare), inst.bytes, loaders, wave.width);
  u64 any_undefined = 0;
  for (int row = 0; row < transfer.rows(); ++row) any_undefined |= wave.undefined.lanes(kSpare + row);
  if (!(any_undefined & ones(loaders))) return wave.undefined.define(inst.fills);
  Row undefined[4], moved[4];
  for (int row = 0; row < transfer.rows(); ++row) wave.undefined.read(kSpare + row, undefined[row]);
  exchange(moved, undefined, inst.bytes, loaders, wave.width);
  for (int row = 0; row < inst.dst.count; ++row)
    wave.undefined.set(inst.dst.reg + row, moved[row], wave.all_lanes);
}

template <int Width, Exchange From>
constexpr Meaning transposing(u8 bytes) {
  return {.run = [](Wave& wave, const Inst& inst) { load_and_exchange(wave, inst, exchange<Width, From>); },
          .flags = kLoad | kTransposes,
          .bytes = bytes};
}

}  // namespace

void add_transposes(Meanings& table) {
  table.add("ds_read_b64_tr_b4", transposing<4, by_columns<16>>(8));
  table.add("ds_read_b64_tr_b8", transposing<8, by_columns<8>>(8));
  table.add("ds_read_b64_tr_b16", transposing<16, by_columns<4>>(8));
  table.add("ds_load_tr8_b64", transposing<8, bytes_from_lds>(8));
  table.add("global_load_tr8_b64", transposing<8, within_eights>(8));
  for (const char* from : {"ds", "global"}) {
    table.add(Name("%s_load_tr4_b64", from), transposing<4, nibbles>(8));
    table.add(Name("%s_load_tr6_b96", from), transposing<6, sixes>(12));
    table.add(Name("%s_load_tr16_b128", from), transposing<16, within_eights>(16));
  }
}
