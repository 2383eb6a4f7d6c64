// The common case of a vector ALU instruction: no modifiers, the default modes, and every source defined.
// There is a handler for each mix of source kinds, so that none of them has to ask.
#include "semantics/valu.h"

namespace {

enum SourceKind { kNoSource, kInVector, kInScalar, kInMask };

// `Long` says that some operand has 64 bits.
template <SourceKind Kind, bool Long>
[[gnu::always_inline]] inline u64 undefined_lanes(Wave& wave, const QuickOperands& quick, int i) {
  if (Kind == kNoSource) return 0;
  if (Kind == kInVector)
    return wave.shadow(quick.low[i]).lanes | (Long ? wave.shadow(quick.high[i]).lanes : 0);
  const u64 low = wave.s_undefined[quick.low[i]],
            high = Long || Kind == kInMask ? wave.s_undefined[quick.high[i]] : 0;
  return Kind == kInMask ? low | high << 32 : -u64{(low | high) != 0};
}

template <SourceKind Kind, bool Long>
[[gnu::always_inline]] inline const Row* source_rows(Wave& wave, const QuickOperands& quick, int i,
                                                     Row* spare) {
  if (Kind == kNoSource) return nullptr;
  if (Kind == kInVector) return &wave.v(quick.low[i]);
  const u32 low = wave.s[quick.low[i]] | quick.constants[i],
            high = wave.s[quick.high[i]] | quick.constants[i] >> 32;
  if (Kind == kInMask) {
    expand(*spare, low | u64{high} << 32);
  } else {
    spare[0] = low;
    if (Long) spare[1] = high;
  }
  return spare;
}

[[gnu::noinline]] void keep_lanes(Wave& wave, int reg, int count, const Row* results, u64 lanes) {
  for (int row = 0; row < count; ++row) blend(wave.v(reg + row), results[row], lanes);
}

template <SourceKind A, SourceKind B, SourceKind C, bool Long>
void run_quick(Wave& wave, const Inst& inst) {
  const QuickOperands& quick = inst.quick;
  const u64 lanes = wave.exec();
  if ((undefined_lanes<A, Long>(wave, quick, 0) | undefined_lanes<B, Long>(wave, quick, 1) |
       undefined_lanes<C, Long>(wave, quick, 2)) &
      lanes) [[unlikely]]
    return run_valu(wave, inst);

  Row spare[3][2], results[2];
  const int count = quick.result < kVgpr ? 0 : Long ? inst.dst.count : 1;
  const bool in_place = count && lanes == kAllLanes;
  const u64 mask = inst.lanes(
      source_rows<A, Long>(wave, quick, 0, spare[0]), source_rows<B, Long>(wave, quick, 1, spare[1]),
      source_rows<C, Long>(wave, quick, 2, spare[2]), in_place ? &wave.v(quick.result) : results, wave, inst);
  if (count && !in_place) keep_lanes(wave, quick.result, count, results, lanes);
  if (count) wave.define(quick.result, lanes);
  if (count > 1) wave.define(quick.result + 1, lanes);
  if (quick.mask_result != kFirstConstant) wave.set_scalar(inst.sdst, mask & lanes);
}

// Each step settles the kind of one more source.
template <bool Long, SourceKind... Settled>
Handler quick_handler(const Inst& inst) {
  constexpr int i = sizeof...(Settled);
  if constexpr (i == 3) {
    return run_quick<Settled..., Long>;
  } else {
    if constexpr (i == 1)
      if (inst.sources == 1) return run_quick<Settled..., kNoSource, kNoSource, Long>;
    if constexpr (i == 2) {
      if (inst.sources == 2) return run_quick<Settled..., kNoSource, Long>;
      if (inst.src[i].type == Type::Mask) return run_quick<Settled..., kInMask, Long>;
    }
    return inst.src[i].is_vector() ? quick_handler<Long, Settled..., kInVector>(inst)
                                   : quick_handler<Long, Settled..., kInScalar>(inst);
  }
}

}  // namespace

void choose_valu(Inst& inst) {
  if (inst.modified || inst.has(kWritesExec)) return;
  inst.set_quick_operands();
  bool any_long = inst.dst.count > 1;
  for (const Operand& source : inst.src) any_long |= source.count > 1 && source.type != Type::Mask;
  inst.run = any_long ? quick_handler<true>(inst) : quick_handler<false>(inst);
}
