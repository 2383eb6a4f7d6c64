// The common case of a vector ALU instruction: no modifiers, the default modes, and every source defined.
// There is a handler for each mix of source kinds, so that none of them has to ask.
#pragma once

#include "semantics/valu.h"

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

void keep_lanes(Wave&, int reg, int count, const Row* results, u64 lanes);

// With a `Known` kernel the opcode is compiled into the handler. Otherwise it is called.
template <LaneKernel Known, SourceKind A, SourceKind B, SourceKind C, bool Long>
void run_quick(Wave& wave, const Inst& inst) {
  const QuickOperands& quick = inst.quick;
  const u64 lanes = wave.exec();
  if ((undefined_lanes<A, Long>(wave, quick, 0) | undefined_lanes<B, Long>(wave, quick, 1) |
       undefined_lanes<C, Long>(wave, quick, 2)) &
      lanes) [[unlikely]]
    return run_valu(wave, inst);

  Row spare[3][2], results[2];
  const int count = quick.result < kVgpr ? 0 : Long ? inst.dst.count : 1;
  const bool in_place = count && lanes == wave.all_lanes;
  const Row *const a = source_rows<A, Long>(wave, quick, 0, spare[0]),
                   *const b = source_rows<B, Long>(wave, quick, 1, spare[1]),
                   *const c = source_rows<C, Long>(wave, quick, 2, spare[2]);
  Row* const out = in_place ? &wave.v(quick.result) : results;
  u64 mask;
  if constexpr (Known == nullptr)
    mask = inst.lanes(a, b, c, out, wave, inst);
  else [[clang::always_inline]]
    mask = Known(a, b, c, out, wave, inst);
  if (count && !in_place) keep_lanes(wave, quick.result, count, results, lanes);
  if (count) wave.define(quick.result, lanes);
  if (count > 1) wave.define(quick.result + 1, lanes);
  if (quick.mask_result != kFirstConstant) wave.set_scalar(inst.sdst, mask & lanes);
}

// Each step settles the kind of one more source.
template <LaneKernel Known, bool Long, int Sources, bool EndsInMask, SourceKind... Settled>
Handler quick_handler(const Inst& inst) {
  constexpr int i = sizeof...(Settled);
  if constexpr (i == 3)
    return run_quick<Known, Settled..., Long>;
  else if constexpr (i >= Sources)
    return quick_handler<Known, Long, Sources, EndsInMask, Settled..., kNoSource>(inst);
  else if constexpr (i == 2 && EndsInMask)
    return run_quick<Known, Settled..., kInMask, Long>;
  else
    return inst.src[i].is_vector()
               ? quick_handler<Known, Long, Sources, EndsInMask, Settled..., kInVector>(inst)
               : quick_handler<Known, Long, Sources, EndsInMask, Settled..., kInScalar>(inst);
}

// For the opcodes that kernels run most. It saves the host a jump that it often mispredicts, and costs up to
// eight copies of the opcode in the build.
template <const Meaning& Plain>
constexpr Meaning inlined = [] {
  constexpr int sources =
      (Plain.src[0] != Type::None) + (Plain.src[1] != Type::None) + (Plain.src[2] != Type::None);
  constexpr bool any_long = dwords(Plain.dst) > 1 || dwords(Plain.src[0]) > 1 || dwords(Plain.src[1]) > 1 ||
                            dwords(Plain.src[2]) > 1;
  Meaning meaning = Plain;
  meaning.specialise = [](Inst& inst) {
    choose_valu(inst);
    if (inst.run != run_valu)
      inst.run = quick_handler<Plain.lanes, any_long, sources, Plain.src[2] == Type::Mask>(inst);
  };
  return meaning;
}();

template <auto F>
constexpr const Meaning& common_valu = inlined<valu<F>>;
