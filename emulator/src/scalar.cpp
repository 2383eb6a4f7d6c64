// The scalar ALU: SOP1, SOP2, SOPK and SOPC.
#include "machine.h"

namespace {

struct Outcome {
  u64 value;
  u32 scc;
};

Outcome evaluate(const Inst& inst, u64 a, u64 b, u32 scc) {
  const u64 value = inst.scalar(a, b, scc);
  return {value, inst.has(kSetsScc) ? value != 0 : scc};
}

// The undefined bits of `actual`.
[[gnu::noinline]] Outcome probe(Wave& wave, const Inst& inst, u64 a, u64 b, Outcome actual) {
  const u64 open_a = wave.scalar_undefined(inst.src[0]), open_b = wave.scalar_undefined(inst.src[1]);
  const u32 open_scc = wave.s_undefined[kScc];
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

void run_scalar(Wave& wave, const Inst& inst) {
  const u64 a = wave.scalar(inst.src[0]), b = wave.scalar(inst.src[1]);
  const Outcome outcome = evaluate(inst, a, b, wave.s[kScc]);
  Outcome undefined{};
  if (wave.sanitize &&
      (wave.scalar_undefined(inst.src[0]) | wave.scalar_undefined(inst.src[1]) | wave.s_undefined[kScc]))
    undefined = probe(wave, inst, a, b, outcome);
  wave.s[kScc] = outcome.scc;
  wave.s_undefined[kScc] = undefined.scc;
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

template <auto F, class R, class A, class... Rest>
constexpr Op describe(R (*)(A, Rest...)) {
  Op op{run_scalar, scalar_type<R>, {scalar_type<A>}};
  if constexpr (sizeof...(Rest) > 0) op.src[1] = scalar_type<__type_pack_element<0, Rest...>>;
  op.scalar = [](u64 a, u64 b, u32& scc) -> u64 {
    if constexpr (sizeof...(Rest) == 0) return bits_of(F(a));
    if constexpr (sizeof...(Rest) == 1) return bits_of(F(a, b));
    if constexpr (sizeof...(Rest) == 2) return bits_of(F(a, b, scc));
  };
  return op;
}

// An opcode whose operand types are those of F. A bool result goes to SCC.
template <auto F>
constexpr Op salu = describe<F>(+F);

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

// These opcodes come in a 32-bit and a 64-bit form, numbered one after the other.
template <class T>
void add_sized(Table& t) {
  using S = __make_signed(T);
  constexpr int wide = sizeof(T) == 8;
  const auto add = [&](Encoding encoding, int code, const char* stem, const Op& op, u32 flags = 0) {
    t.add(encoding, code + wide, Name("s_%s%d", stem, 32 << wide), op, flags);
  };
  add(SOP2, 10, "cselect_b", salu<[](T a, T b, Scc scc) { return scc ? a : b; }>);
  add(SOP2, 28, "lshl_b", salu<[](T a, u32 b) { return a << (b & kTopBit<T>); }>, kSetsScc);
  add(SOP2, 30, "lshr_b", salu<[](T a, u32 b) { return a >> (b & kTopBit<T>); }>, kSetsScc);
  add(SOP2, 32, "ashr_i", salu<[](S a, u32 b) { return a >> (b & kTopBit<T>); }>, kSetsScc);
  add(SOP2, 34, "bfm_b", salu<[](u32 a, u32 b) -> T { return ones(a & kTopBit<T>) << (b & kTopBit<T>); }>);
  add(SOP2, 37 + wide, "bfe_u", salu<extract<T>>, kSetsScc);
  add(SOP2, 38 + wide, "bfe_i", salu<extract<S>>, kSetsScc);
  add(SOP1, 0, "mov_b", salu<[](T a) { return a; }>);
  add(SOP1, 2, "cmov_b", salu<[](T a, T old, Scc scc) { return scc ? a : old; }>, kAccumulates);
  add(SOP1, 4, "not_b", salu<[](T a) { return ~a; }>, kSetsScc);
  add(SOP1, 6, "wqm_b", salu<whole_quads<T>>, kSetsScc);
  add(SOP1, 8, "brev_b", salu<[](T a) -> T { return __builtin_bitreverse64(a) >> (63 - kTopBit<T>); }>);
  add(SOP1, 10, "bcnt0_i32_b", salu<[](T a) { return __builtin_popcountg(~a); }>, kSetsScc);
  add(SOP1, 12, "bcnt1_i32_b", salu<[](T a) { return __builtin_popcountg(a); }>, kSetsScc);
  add(SOP1, 14, "ff0_i32_b", salu<[](T a) { return first_one(~a); }>);
  add(SOP1, 16, "ff1_i32_b", salu<first_one<T>>);
  add(SOP1, 18, "flbit_i32_b", salu<leading_zeros<T>>);
  add(SOP1, 24, "bitset0_b", salu<[](u32 a, T old) { return old & ~(T{1} << (a & kTopBit<T>)); }>,
      kAccumulates);
  add(SOP1, 26, "bitset1_b", salu<[](u32 a, T old) { return old | T{1} << (a & kTopBit<T>); }>, kAccumulates);
  add(SOP1, 40, "quadmask_b", salu<quad_mask<T>>, kSetsScc);
  add(SOPC, 12 + wide, "bitcmp0_b", salu<[](T a, u32 b) { return !bit(a, b & kTopBit<T>); }>);
  add(SOPC, 13 + wide, "bitcmp1_b", salu<[](T a, u32 b) { return bit(a, b & kTopBit<T>); }>);
  t.add(SOP1, 20 + wide, wide ? "s_flbit_i32_i64" : "s_flbit_i32",
        salu<[](S a) { return leading_zeros<T>(a < 0 ? ~a : a); }>);

  const struct {
    const char* name;
    const Op& op;
  } logic[] = {
      {"and", salu<[](T a, T b) { return a & b; }>},    {"or", salu<[](T a, T b) { return a | b; }>},
      {"xor", salu<[](T a, T b) { return a ^ b; }>},    {"andn2", salu<[](T a, T b) { return a & ~b; }>},
      {"orn2", salu<[](T a, T b) { return a | ~b; }>},  {"nand", salu<[](T a, T b) { return ~(a & b); }>},
      {"nor", salu<[](T a, T b) { return ~(a | b); }>}, {"xnor", salu<[](T a, T b) { return ~(a ^ b); }>},
  };
  for (int i = 0; i < 8; ++i) {
    add(SOP2, 12 + 2 * i, Name("%s_b", logic[i].name), logic[i].op, kSetsScc);
    if (wide)
      t.add(SOP1, 32 + i, Name("s_%s_saveexec_b64", logic[i].name), logic[i].op, kSetsScc | kWritesExec);
  }
}

template <class T>
void add_comparisons(Table& t) {
  constexpr bool is_signed = T(-1) < 0;
  const struct {
    const char* name;
    const Op& op;
  } tests[] = {
      {"eq", salu<[](T a, T b) { return a == b; }>}, {"lg", salu<[](T a, T b) { return a != b; }>},
      {"gt", salu<[](T a, T b) { return a > b; }>},  {"ge", salu<[](T a, T b) { return a >= b; }>},
      {"lt", salu<[](T a, T b) { return a < b; }>},  {"le", salu<[](T a, T b) { return a <= b; }>},
  };
  for (int i = 0; i < 6; ++i) {
    const int code = i + (is_signed ? 0 : 6);
    const char letter = is_signed ? 'i' : 'u';
    t.add(SOPC, code, Name("s_cmp_%s_%c32", tests[i].name, letter), tests[i].op);
    t.add(SOPK, code + 2, Name("s_cmpk_%s_%c32", tests[i].name, letter), tests[i].op,
          is_signed ? kSigned : 0);
  }
}

i32 add_signed(i32 a, i32 b, Scc scc) { return scc = __builtin_add_overflow(a, b, &a), a; }
u32 multiply(u32 a, u32 b) { return a * b; }
u64 and_not_first(u64 a, u64 b) { return ~a & b; }

u64 double_bits(u32 value) {
  u64 doubled = 0;
  for (int index : Each{value}) doubled |= u64{3} << 2 * index;
  return doubled;
}

}  // namespace

void add_scalar(Table& t) {
  add_sized<u32>(t);
  add_sized<u64>(t);
  add_comparisons<i32>(t);
  add_comparisons<u32>(t);
  t.add(SOPC, 18, "s_cmp_eq_u64", salu<[](u64 a, u64 b) { return a == b; }>);
  t.add(SOPC, 19, "s_cmp_lg_u64", salu<[](u64 a, u64 b) { return a != b; }>);

  t.add(SOP2, 0, "s_add_u32", salu<shift_add<0>>);
  t.add(SOP2, 1, "s_sub_u32", salu<[](u32 a, u32 b, Scc scc) { return scc = b > a, a - b; }>);
  t.add(SOP2, 2, "s_add_i32", salu<add_signed>);
  t.add(SOP2, 3, "s_sub_i32",
        salu<[](i32 a, i32 b, Scc scc) { return scc = __builtin_sub_overflow(a, b, &a), a; }>);
  t.add(SOP2, 4, "s_addc_u32", salu<[](u32 a, u32 b, Scc scc) { return __builtin_addc(a, b, scc, &scc); }>);
  t.add(SOP2, 5, "s_subb_u32", salu<[](u32 a, u32 b, Scc scc) { return __builtin_subc(a, b, scc, &scc); }>);
  t.add(SOP2, 6, "s_min_i32", salu<[](i32 a, i32 b, Scc scc) { return (scc = a < b) ? a : b; }>);
  t.add(SOP2, 7, "s_min_u32", salu<[](u32 a, u32 b, Scc scc) { return (scc = a < b) ? a : b; }>);
  t.add(SOP2, 8, "s_max_i32", salu<[](i32 a, i32 b, Scc scc) { return (scc = a >= b) ? a : b; }>);
  t.add(SOP2, 9, "s_max_u32", salu<[](u32 a, u32 b, Scc scc) { return (scc = a >= b) ? a : b; }>);
  t.add(SOP2, 36, "s_mul_i32", salu<multiply>);
  t.add(SOP2, 42, "s_absdiff_i32", salu<[](i32 a, i32 b) { return max(a - b, b - a); }>, kSetsScc);
  t.add(SOP2, 44, "s_mul_hi_u32", salu<[](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }>);
  t.add(SOP2, 45, "s_mul_hi_i32", salu<[](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; }>);
  t.add(SOP2, 46, "s_lshl1_add_u32", salu<shift_add<1>>);
  t.add(SOP2, 47, "s_lshl2_add_u32", salu<shift_add<2>>);
  t.add(SOP2, 48, "s_lshl3_add_u32", salu<shift_add<3>>);
  t.add(SOP2, 49, "s_lshl4_add_u32", salu<shift_add<4>>);
  t.add(SOP2, 50, "s_pack_ll_b32_b16", salu<[](u32 a, u32 b) { return (a & 0xffff) | b << 16; }>);
  t.add(SOP2, 51, "s_pack_lh_b32_b16", salu<[](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); }>);
  t.add(SOP2, 52, "s_pack_hh_b32_b16", salu<[](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); }>);

  t.add(SOPK, 0, "s_movk_i32", salu<[](u32 k) { return k; }>, kSigned);
  t.add(SOPK, 1, "s_cmovk_i32", salu<[](u32 old, u32 k, Scc scc) { return scc ? k : old; }>, kSigned);
  t.add(SOPK, 14, "s_addk_i32", salu<add_signed>, kSigned);
  t.add(SOPK, 15, "s_mulk_i32", salu<multiply>, kSigned);

  t.add(SOP1, 22, "s_sext_i32_i8", salu<[](u32 a) -> i32 { return i8(a); }>);
  t.add(SOP1, 23, "s_sext_i32_i16", salu<[](u32 a) -> i32 { return i16(a); }>);
  t.add(SOP1, 48, "s_abs_i32", salu<[](i32 a) { return max(a, -a); }>, kSetsScc);
  t.add(SOP1, 55, "s_bitreplicate_b64_b32", salu<double_bits>);
  constexpr u32 saves = kSetsScc | kWritesExec;
  t.add(SOP1, 51, "s_andn1_saveexec_b64", salu<and_not_first>, saves);
  t.add(SOP1, 52, "s_orn1_saveexec_b64", salu<[](u64 a, u64 b) { return ~a | b; }>, saves);
  t.add(SOP1, 53, "s_andn1_wrexec_b64", salu<and_not_first>, saves | kGivesNewExec);
  t.add(SOP1, 54, "s_andn2_wrexec_b64", salu<[](u64 a, u64 b) { return a & ~b; }>, saves | kGivesNewExec);
}
