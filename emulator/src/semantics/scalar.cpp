// The scalar ALU: SOP1, SOP2, SOPK and SOPC.
#include "isa/hazards.h"
#include "machine/undefined_uses.h"
#include "semantics/meanings.h"

namespace {

struct Outcome {
  u64 value;
  u32 scc;
};

Outcome evaluate(const Inst& inst, u64 a, u64 b, u32 scc) {
  const u64 value = inst.meaning->scalar(a, b, scc);
  return {value, inst.has(kSetsScc) ? value != 0 : scc};
}

// The undefined bits of `actual`.
[[gnu::noinline]] Outcome probe(Wave& wave, const Inst& inst, u64 a, u64 b, Outcome actual) {
  const u64 open_a = wave.undefined.scalar(inst.src[0]), open_b = wave.undefined.scalar(inst.src[1]);
  const u32 open_scc = wave.undefined.word(kScc);
  const int culprit = open_a ? inst.src[0].reg : open_b ? inst.src[1].reg : kScc;
  wave.pass_origin(inst.has(kWritesExec) ? inst.src[1] : inst.dst, culprit);
  wave.pass_origin({kScc, 1}, culprit);
  Outcome changed{};
  for (const u32* pattern : kProbes) {
    const auto fill = [&](u64 value, u64 open, int k) {
      return value ^ ((value ^ pattern[k] * 0x100000001) & open);
    };
    const Outcome other =
        evaluate(inst, fill(a, open_a, 0), fill(b, open_b, 1), fill(wave.s[kScc], open_scc, 2));
    changed.value |= other.value ^ actual.value;
    changed.scc |= other.scc ^ actual.scc;
  }
  // No probe is likely to hit the one value that makes an equality true.
  if (inst.dst.reg == kScc && (u32(open_a) == ~0u || u32(open_b) == ~0u)) changed.value = 1;
  return changed;
}

[[gnu::noinline]] void run_scalar(Wave& wave, const Inst& inst) {
  const u64 a = wave.scalar(inst.src[0]), b = wave.scalar(inst.src[1]);
  const Outcome outcome = evaluate(inst, a, b, wave.s[kScc]);
  Outcome undefined{};
  if (wave.sanitize &&
      (wave.undefined.scalar(inst.src[0]) | wave.undefined.scalar(inst.src[1]) | wave.undefined.word(kScc)))
    undefined = probe(wave, inst, a, b, outcome);
  wave.s[kScc] = outcome.scc;
  wave.undefined.set_word(kScc, undefined.scc);
  if (inst.has(kWritesExec)) {
    wave.set_scalar(inst.dst, inst.has(kGivesNewExec) ? outcome.value : b);
    wave.set_scalar(inst.src[1], outcome.value, undefined.value);
  } else {
    wave.set_scalar(inst.dst, outcome.value, undefined.value);
  }
}

using Scc = u32&;

template <class T>
constexpr Type scalar_type = same<T, bool>    ? Type::Mask
                             : sizeof(T) == 8 ? Type::I64
                                              : Type::I32;

template <ScalarKernel Kernel, int Dwords>
void scalar_op(Wave& wave, const Op* op, int count) {
  const Unsigned<4 * Dwords> value = Kernel(op->scalar(wave, 0), op->scalar(wave, 1), wave.s[kScc]);
  wave.s[op->mask_result] = value != 0;
  poke(wave.s + op->result, value);
  RUN_NEXT_OP(wave, op, count);
}

u64 first_source(u64 a, u64, u32&) { return a; }

[[gnu::noinline]] bool lower_scalar(const Inst& inst, Lowering& lowering, OpHandler run) {
  Op op = {run, inst.dst.reg, inst.has(kSetsScc) ? kScc : kDiscard};
  op.set_source(0, inst.src[0]);
  op.set_source(1, inst.src[1]);
  if (inst.has(kWritesExec)) {
    // The old EXEC is saved first, so that must not overwrite the other source.
    if (inst.has(kGivesNewExec) || overlap(inst.dst, inst.src[0]) || overlap(inst.dst, inst.src[1]))
      return false;
    Op save = {inst.dst.count > 1 ? scalar_op<first_source, 2> : scalar_op<first_source, 1>, inst.dst.reg};
    save.set_source(0, inst.src[1]);
    lowering.ops.push_back(save);
    op.result = kExec;
  }
  lowering.ops.push_back(op);
  return true;
}

template <auto F, int Parameters>
u64 scalar_kernel(u64 a, [[maybe_unused]] u64 b, [[maybe_unused]] u32& scc) {
  if constexpr (Parameters == 1) return bits_of(F(a));
  if constexpr (Parameters == 2) return bits_of(F(a, b));
  if constexpr (Parameters == 3) return bits_of(F(a, b, scc));
}

template <auto F, class R, class A, class... Rest>
constexpr Meaning describe(R (*)(A, Rest...)) {
  Meaning meaning{run_scalar, scalar_type<R>, {scalar_type<A>}};
  if constexpr (sizeof...(Rest) > 0) meaning.src[1] = scalar_type<__type_pack_element<0, Rest...>>;
  meaning.scalar = scalar_kernel<F, 1 + sizeof...(Rest)>;
  meaning.lower = [](const Inst& inst, Lowering& lowering) {
    return lower_scalar(inst, lowering,
                        scalar_op<scalar_kernel<F, 1 + sizeof...(Rest)>, dwords(scalar_type<R>)>);
  };
  return meaning;
}

// An opcode whose operand types are those of F. A bool result goes to SCC.
template <auto F>
constexpr Meaning salu = describe<F>(+F);

template <class T>
constexpr u32 kTopBit = 8 * sizeof(T) - 1;

template <class T>
T extract(T value, u32 where) {
  const u32 width = min(bits(where, 16, 7), kTopBit<T> + 1);
  const u64 part = value >> (where & kTopBit<T>)&ones(width);
  return T(-1) < 0 && width ? sign_extend(part, width) : part;
}

template <class T>
T whole_quads(T value) {
  return ((value | value >> 1 | value >> 2 | value >> 3) & T(0x1111111111111111)) * 15;
}

template <class T>
T quad_mask(T value) {
  T mask = 0;
  for (int quad = 0; quad < 2 * int(sizeof(T)); ++quad) mask |= T(bits(value, 4 * quad, 4) != 0) << quad;
  return mask;
}

template <int Shift>
u32 shift_add(u32 a, u32 b, Scc scc) {
  const u64 sum = (u64{a} << Shift) + b;
  scc = sum >> 32 != 0;
  return sum;
}

template <class T>
T and_not_first(T a, T b) {
  return ~a & b;
}

// These opcodes come in a 32-bit and a 64-bit form.
template <class T>
void add_sized(Meanings& table) {
  using S = std::make_signed_t<T>;
  constexpr int wide = sizeof(T) == 8;
  const auto add = [&](const char* stem, const Meaning& meaning, u64 flags = 0) {
    table.add(Name("s_%s%d", stem, 32 << wide), meaning, flags);
  };
  add("cselect_b", salu<[](T a, T b, Scc scc) { return scc ? a : b; }>);
  add("lshl_b", salu<[](T a, u32 b) { return a << (b & kTopBit<T>); }>, kSetsScc);
  add("lshr_b", salu<[](T a, u32 b) { return a >> (b & kTopBit<T>); }>, kSetsScc);
  add("ashr_i", salu<[](S a, u32 b) { return a >> (b & kTopBit<T>); }>, kSetsScc);
  add("bfm_b", salu<[](u32 a, u32 b) -> T { return ones(a & kTopBit<T>) << (b & kTopBit<T>); }>);
  add("bfe_u", salu<extract<T>>, kSetsScc);
  add("bfe_i", salu<extract<S>>, kSetsScc);
  add("mov_b", salu<[](T a) { return a; }>);
  add("cmov_b", salu<[](T a, T old, Scc scc) { return scc ? a : old; }>, kAccumulates);
  add("not_b", salu<[](T a) { return ~a; }>, kSetsScc);
  add("wqm_b", salu<whole_quads<T>>, kSetsScc);
  add("brev_b", salu<[](T a) -> T { return __builtin_bitreverse64(a) >> (63 - kTopBit<T>); }>);
  add("bcnt0_i32_b", salu<[](T a) { return __builtin_popcountg(~a); }>, kSetsScc);
  add("bcnt1_i32_b", salu<[](T a) { return __builtin_popcountg(a); }>, kSetsScc);
  add("ff0_i32_b", salu<[](T a) { return first_one(~a); }>);
  add("ff1_i32_b", salu<first_one<T>>);
  add("flbit_i32_b", salu<leading_zeros<T>>);
  add("bitset0_b", salu<[](u32 a, T old) { return old & ~(T{1} << (a & kTopBit<T>)); }>, kAccumulates);
  add("bitset1_b", salu<[](u32 a, T old) { return old | T{1} << (a & kTopBit<T>); }>, kAccumulates);
  add("quadmask_b", salu<quad_mask<T>>, kSetsScc);
  add("bitcmp0_b", salu<[](T a, u32 b) { return !bit(a, b & kTopBit<T>); }>);
  add("bitcmp1_b", salu<[](T a, u32 b) { return bit(a, b & kTopBit<T>); }>);
  table.add(wide ? "s_flbit_i32_i64" : "s_flbit_i32",
            salu<[](S a) { return leading_zeros<T>(a < 0 ? ~a : a); }>);

  const struct {
    const char* name;
    const Meaning& meaning;
  } logic[] = {
      {"and", salu<[](T a, T b) { return a & b; }>},    {"or", salu<[](T a, T b) { return a | b; }>},
      {"xor", salu<[](T a, T b) { return a ^ b; }>},    {"andn2", salu<[](T a, T b) { return a & ~b; }>},
      {"orn2", salu<[](T a, T b) { return a | ~b; }>},  {"nand", salu<[](T a, T b) { return ~(a & b); }>},
      {"nor", salu<[](T a, T b) { return ~(a | b); }>}, {"xnor", salu<[](T a, T b) { return ~(a ^ b); }>},
  };
  for (const auto& [name, meaning] : logic) {
    add(Name("%s_b", name), meaning, kSetsScc);
    table.add(Name("s_%s_saveexec_b%d", name, 32 << wide), meaning, kSetsScc | kWritesExec);
  }
  constexpr u64 saves = kSetsScc | kWritesExec;
  add("andn1_saveexec_b", salu<and_not_first<T>>, saves);
  add("orn1_saveexec_b", salu<[](T a, T b) { return ~a | b; }>, saves);
  add("andn1_wrexec_b", salu<and_not_first<T>>, saves | kGivesNewExec);
  add("andn2_wrexec_b", salu<[](T a, T b) { return a & ~b; }>, saves | kGivesNewExec);
}

template <class T>
void add_comparisons(Meanings& table) {
  constexpr bool is_signed = T(-1) < 0;
  const struct {
    const char* name;
    const Meaning& meaning;
  } tests[] = {
      {"eq", salu<[](T a, T b) { return a == b; }>}, {"lg", salu<[](T a, T b) { return a != b; }>},
      {"gt", salu<[](T a, T b) { return a > b; }>},  {"ge", salu<[](T a, T b) { return a >= b; }>},
      {"lt", salu<[](T a, T b) { return a < b; }>},  {"le", salu<[](T a, T b) { return a <= b; }>},
  };
  for (const auto& [name, meaning] : tests) {
    const char letter = is_signed ? 'i' : 'u';
    table.add(Name("s_cmp_%s_%c32", name, letter), meaning);
    table.add(Name("s_cmpk_%s_%c32", name, letter), meaning, is_signed ? u64{kSigned} : 0);
  }
}

i32 add_signed(i32 a, i32 b, Scc scc) {
  scc = __builtin_add_overflow(a, b, &a);
  return a;
}

template <class T>
T subtract_scalar(T a, T b, Scc scc) {
  scc = __builtin_sub_overflow(a, b, &a);
  return a;
}

u32 multiply(u32 a, u32 b) { return a * b; }

u64 double_bits(u32 value) {
  u64 doubled = 0;
  for (int index : Each{value}) doubled |= u64{3} << 2 * index;
  return doubled;
}

}  // namespace

void add_scalar(Meanings& table) {
  add_sized<u32>(table);
  add_sized<u64>(table);
  add_comparisons<i32>(table);
  add_comparisons<u32>(table);
  table.add("s_cmp_eq_u64", salu<[](u64 a, u64 b) { return a == b; }>);
  table.add("s_cmp_lg_u64", salu<[](u64 a, u64 b) { return a != b; }>);

  table.add("s_add_u32", salu<shift_add<0>>);
  table.add("s_sub_u32", salu<subtract_scalar<u32>>);
  table.add("s_add_i32", salu<add_signed>);
  table.add("s_sub_i32", salu<subtract_scalar<i32>>);
  table.add("s_addc_u32", salu<[](u32 a, u32 b, Scc scc) { return __builtin_addc(a, b, scc, &scc); }>);
  table.add("s_subb_u32", salu<[](u32 a, u32 b, Scc scc) { return __builtin_subc(a, b, scc, &scc); }>);
  table.add("s_min_i32", salu<[](i32 a, i32 b, Scc scc) { return (scc = a < b) ? a : b; }>);
  table.add("s_min_u32", salu<[](u32 a, u32 b, Scc scc) { return (scc = a < b) ? a : b; }>);
  table.add("s_max_i32", salu<[](i32 a, i32 b, Scc scc) { return (scc = a >= b) ? a : b; }>);
  table.add("s_max_u32", salu<[](u32 a, u32 b, Scc scc) { return (scc = a >= b) ? a : b; }>);
  table.add("s_mul_i32", salu<multiply>);
  table.add("s_absdiff_i32", salu<[](i32 a, i32 b) { return max(a - b, b - a); }>, kSetsScc);
  table.add("s_mul_hi_u32", salu<[](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }>);
  table.add("s_mul_hi_i32", salu<[](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; }>);
  table.add("s_lshl1_add_u32", salu<shift_add<1>>);
  table.add("s_lshl2_add_u32", salu<shift_add<2>>);
  table.add("s_lshl3_add_u32", salu<shift_add<3>>);
  table.add("s_lshl4_add_u32", salu<shift_add<4>>);
  table.add("s_pack_ll_b32_b16", salu<[](u32 a, u32 b) { return (a & 0xffff) | b << 16; }>);
  table.add("s_pack_lh_b32_b16", salu<[](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); }>);
  table.add("s_add_u64", salu<[](u64 a, u64 b) { return a + b; }>);
  table.add("s_sub_u64", salu<[](u64 a, u64 b) { return a - b; }>);
  table.add("s_mul_u64", salu<[](u64 a, u64 b) { return a * b; }>);
  table.add("s_pack_hl_b32_b16", salu<[](u32 a, u32 b) { return a >> 16 | b << 16; }>);
  table.add("s_pack_hh_b32_b16", salu<[](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); }>);

  table.add("s_movk_i32", salu<[](u32 k) { return k; }>, kSigned);
  table.add("s_cmovk_i32", salu<[](u32 old, u32 k, Scc scc) { return scc ? k : old; }>, kSigned);
  table.add("s_addk_i32", salu<add_signed>, kSigned);
  table.add("s_mulk_i32", salu<multiply>, kSigned);

  table.add("s_sext_i32_i8", salu<[](u32 a) -> i32 { return i8(a); }>);
  table.add("s_sext_i32_i16", salu<[](u32 a) -> i32 { return i16(a); }>);
  table.add("s_abs_i32", salu<[](i32 a) { return max(a, -a); }>, kSetsScc);
  table.add("s_bitreplicate_b64_b32", salu<double_bits>);
}
