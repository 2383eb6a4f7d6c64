// Vector opcodes on integers and bits.
#include "machine/undefined_uses.h"
#include "semantics/valu_ops.h"

namespace {

template <class T>
T narrow(i64 exact, Env env) {
  return env.clamp ? saturate<T>(exact) : T(exact);
}

template <class T>
T plus(T a, T b, Env env) {
  return env.clamp ? __builtin_elementwise_add_sat(a, b) : T(a + b);
}

template <class T>
T subtract(T a, T b, Env env) {
  return env.clamp ? __builtin_elementwise_sub_sat(a, b) : T(a - b);
}

template <class T>
T subtract_reversed(T a, T b, Env env) {
  return subtract(b, a, env);
}

template <class T, class R = T>
R multiply_add(T a, T b, R c, Env env) {
  return narrow<R>(i64{a} * b + c, env);
}

Carrying<u32> add_carry(u32 a, u32 b, Bit in, Env env) {
  const u32 sum = a + b + u32{in};
  const bool carry = (sum < a) | (bool(in) & (sum == a));
  return {carry && env.clamp ? ~0u : sum, carry};
}

Carrying<u32> subtract_borrow(u32 a, u32 b, Bit in, Env env) {
  const bool borrow = (a < b) | (bool(in) & (a == b));
  return {borrow && env.clamp ? 0 : a - b - u32{in}, borrow};
}

Carrying<Two<u32>> multiply_add_u64(u32 a, u32 b, Two<u32> c, Env env) {
  const u32 low = a * b + c.low, high = u32(u64{a} * b >> 32) + (low < c.low) + c.high;
  const bool carry = high < c.high;
  return {carry && env.clamp ? Two{~0u, ~0u} : Two{low, high}, carry};
}

// The mask gets bit 64 of the exact sum, which is its sign.
Carrying<i64> multiply_add_i64(i32 a, i32 b, i64 c, Env env) {
  const i64 product = i64{a} * b, sum = product + c;
  const bool overflow = ((product ^ sum) & (c ^ sum)) < 0, negative = (sum < 0) != overflow;
  return {overflow && env.clamp ? i64(ones(63) + negative) : sum, negative};
}

// These form most addresses, and in halves they need no shuffles on the host.
Two<u32> shift_left_u64(u32 amount, Two<u32> a) {
  const u32 shift = amount & 31, low = a.low << shift, high = a.high << shift | a.low >> 1 >> (31 - shift);
  return {amount & 32 ? 0 : low, amount & 32 ? low : high};
}

Two<u32> shift_add_u64(Two<u32> a, u32 amount, Two<u32> b) {
  const u32 shift = amount & 7, low = (a.low << shift) + b.low;
  return {low, (a.high << shift | a.low >> 1 >> (31 - shift)) + b.high + (low < b.low)};
}

Two<u32> add_u64(Two<u32> a, Two<u32> b, Env env) {
  const Carrying<u32> low = add_carry(a.low, b.low, {}, {}),
                      high = add_carry(a.high, b.high, {low.carry}, {});
  return high.carry && env.clamp ? Two{~0u, ~0u} : Two{low.value, high.value};
}

i64 signed24(u32 a) { return i32(a << 8) >> 8; }
i64 unsigned24(u32 a) { return a & 0xffffff; }

template <class T>
T shift_left(Unsigned<min<int>(sizeof(T), 4)> amount, T value) {
  return value << (amount & (8 * sizeof(T) - 1));
}

template <class T>
T shift_right(Unsigned<min<int>(sizeof(T), 4)> amount, T value) {
  return value >> (amount & (8 * sizeof(T) - 1));
}

u32 low_bits(u32 width) { return (1u << (width & 31)) - 1; }

i32 extract_signed(i32 value, u32 first, u32 width) {
  const u32 spare = 32 - (width & 31);
  return spare == 32 ? 0 : value >> (first & 31) << spare >> spare;
}

u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  u32 result = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const u32 code = selectors >> 8 * i & 255;
    const u32 byte = (code & 4 ? high : low) >> 8 * (code & 3) & 255;
    const u32 sign = (code & 2 ? high : low) >> (code & 1 ? 31 : 15) & 1;
    result |= (code < 8 ? byte : code < 12 ? sign * 255 : code == 12 ? 0 : 255) << 8 * i;
  }
  return result;
}

template <class T>
T truth_table(T a, T b, T c, Env env) {
  T result = 0;
#pragma unroll
  for (int row = 0; row < 8; ++row)
    result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) & -T(bit(env.imm, row));
  return result;
}

// Sums `term` over the matching Width-bit parts of a and b.
template <int Width, bool Signed>
i64 sum_parts(u32 a, u32 b, auto term) {
  const auto part = [](u32 word, int at) -> i64 {
    return Signed ? sign_extend(word >> at, Width) : bits(word, at, Width);
  };
  i64 sum = 0;
#pragma unroll
  for (int at = 0; at < 32; at += Width) sum += term(part(a, at), part(b, at));
  return sum;
}

template <int Width, class T>
T dot(u32 a, u32 b, T c, Env env) {
  return narrow<T>(c + sum_parts<Width, same<T, i32>>(a, b, [](i64 x, i64 y) { return x * y; }), env);
}

// The immediate has a bit for each source that is signed.
template <int Width>
i32 dot_of_either_sign(u32 a, u32 b, i32 c, Env env) {
  const auto value = [&](i64 part, int source) {
    return bit(env.imm, source) ? sign_extend(part, Width) : part;
  };
  return narrow<i32>(
      c + sum_parts<Width, false>(a, b, [&](i64 x, i64 y) { return value(x, 0) * value(y, 1); }), env);
}

template <int Width, int Shift = 0, bool SkipZeros = false>
u32 differences(u32 a, u32 b, u32 c, Env env) {
  const auto distance = [](i64 x, i64 y) { return SkipZeros && !y ? 0 : max(x - y, y - x); };
  return narrow<u32>(c + (sum_parts<Width, false>(a, b, distance) << Shift), env);
}

u32 average_bytes(u32 a, u32 b, u32 round) {
  return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & round & 0x01010101);
}

template <class T>
u16 pack_bytes(i32 low, i32 high) {
  return u8(saturate<T>(low)) | u8(saturate<T>(high)) << 8;
}

template <bool Signed>
u16 pack_nibbles(u32 bytes) {
  u16 result = 0;
  for (int i = 0; i < 4; ++i) {
    const i32 byte = Signed ? i8(bytes >> 8 * i) : u8(bytes >> 8 * i);
    result |= (min(max(byte, -8), Signed ? 7 : 15) & 15) << 4 * i;
  }
  return result;
}

template <class T>
u16 shift_and_pack(i32 a, i32 b, u32 amount) {
  return pack_bytes<T>(a >> (amount & 31), b >> (amount & 31));
}

template <class T>
void add_three_way(Meanings& table, const char* type, u64 flags) {
  const auto add = [&](const char* stem, const Meaning& meaning) {
    table.add(Name("v_%s_%s", stem, type), meaning, flags);
    if (sizeof(T) == 2) table.add(Name("v_pk_%s_%s", stem, type), meaning, kPacked | kSaturates);
  };
  add("min3", valu<[](T a, T b, T c) { return min(min(a, b), c); }>);
  add("max3", valu<[](T a, T b, T c) { return max(max(a, b), c); }>);
  add("add_min", valu<[](T a, T b, T c) { return min<T>(__builtin_elementwise_add_sat(a, b), c); }>);
  add("add_max", valu<[](T a, T b, T c) { return max<T>(__builtin_elementwise_add_sat(a, b), c); }>);
  table.add(Name("v_med3_%s", type), valu<[](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }>,
            flags);
}

template <class T>
void add_min_and_max(Meanings& table, const char* type) {
  table.add(Name("v_minmax_%s", type), valu<[](T a, T b, T c) { return max(min(a, b), c); }>);
  table.add(Name("v_maxmin_%s", type), valu<[](T a, T b, T c) { return min(max(a, b), c); }>);
}

// M0 is added to the source's number, the destination's or both; or it holds ten bits for each.
template <bool Source, bool Destination, bool Apart = false>
void move_indexed(Wave& wave, const Inst& given) {
  require_defined(wave, {kM0, 1}, kAllLanes, "a register index");
  Inst inst = given;
  const u32 m0 = wave.s[kM0];
  if (Source) index_register(wave, inst.src[0], Apart ? bits(m0, 0, 10) : m0, false);
  if (Destination) index_register(wave, inst.dst, Apart ? bits(m0, 16, 10) : m0, true);
  run_valu(wave, inst);
}

void add_bitwise(Meanings& table) {
  constexpr auto& move = common_valu<[](u32 a) { return a; }, 1>;
  table.add("v_mov_b32", move);
  const auto indexed = [&](const char* name, Handler run) {
    table.add(name, {.run = run, .dst = move.dst, .src = {move.src[0]}, .lanes = move.lanes});
  };
  indexed("v_movreld_b32", move_indexed<false, true>);
  indexed("v_movrels_b32", move_indexed<true, false>);
  indexed("v_movrelsd_b32", move_indexed<true, true>);
  indexed("v_movrelsd_2_b32", move_indexed<true, true, true>);
  table.add("v_accvgpr_mov_b32", move, kAccSource | kAccResult | kOneForm);
  table.add("v_accvgpr_read_b32", move, kAccSource);
  table.add("v_accvgpr_write_b32", move, kAccResult);
  table.add("v_mov_b64", common_valu<[](Two<u32> a) { return a; }, 1>);
  table.add("v_not_b32", valu<[](u32 a) { return ~a; }>);
  table.add("v_bfrev_b32", valu<[](u32 a) { return __builtin_bitreverse32(a); }>);
  table.add("v_ffbh_u32", valu<leading_zeros<u32>>);
  table.add("v_ffbl_b32", valu<first_one<u32>>);
  table.add("v_ffbh_i32", valu<[](i32 a) { return leading_zeros<u32>(a < 0 ? ~a : a); }>);
  table.add("v_prng_b32", valu<next_random>);
  table.add("v_cndmask_b32", common_valu<[](f32 a, f32 b, Bit pick) { return pick ? b : a; }, 1, 2, 3>,
            kRawFloat);
  table.add("v_lshrrev_b32", common_valu<shift_right<u32>, 1>);
  table.add("v_ashrrev_i32", common_valu<shift_right<i32>, 1>);
  table.add("v_lshlrev_b32", common_valu<shift_left<u32>, 1>);
  table.add("v_and_b32", common_valu<[](u32 a, u32 b) { return a & b; }, 1>);
  table.add("v_or_b32", common_valu<[](u32 a, u32 b) { return a | b; }, 1>);
  table.add("v_xor_b32", common_valu<[](u32 a, u32 b) { return a ^ b; }, 1>);
  table.add("v_xor3_b32", valu<[](u32 a, u32 b, u32 c) { return a ^ b ^ c; }>);
  table.add("v_xnor_b32", valu<[](u32 a, u32 b) { return ~(a ^ b); }>);
  table.add("v_bfe_u32",
            common_valu<[](u32 a, u32 first, u32 width) { return a >> (first & 31) & low_bits(width); }, 6>);
  table.add("v_bfe_i32", valu<extract_signed>);
  table.add("v_bfi_b32", valu<[](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); }>);
  table.add("v_alignbit_b32",
            valu<[](u32 a, u32 b, u16 c) -> u32 { return (u64{a} << 32 | b) >> (c & 31); }>);
  table.add("v_alignbyte_b32",
            valu<[](u32 a, u32 b, u16 c) -> u32 { return (u64{a} << 32 | b) >> 8 * (c & 3); }>);
  table.add("v_perm_b32", common_valu<permute_bytes, 4>);
  table.add("v_lshl_or_b32", common_valu<[](u32 a, u32 b, u32 c) { return a << (b & 31) | c; }, 2, 6>);
  table.add("v_and_or_b32", common_valu<[](u32 a, u32 b, u32 c) { return (a & b) | c; }, 2>);
  table.add("v_or3_b32", valu<[](u32 a, u32 b, u32 c) { return a | b | c; }>);
  table.add("v_bitop3_b16", valu<truth_table<u16>>, kTruthTable | kHalves);
  table.add("v_bitop2_b32", valu<[](u32 a, u32 b, Env env) { return truth_table(a, b, 0u, env); }>,
            kTruthTable);
  table.add("v_bitop3_b32", valu<truth_table<u32>>, kTruthTable);
  table.add("v_bcnt_u32_b32", valu<[](u32 a, u32 b) { return __builtin_popcount(a) + b; }>);
  table.add("v_mbcnt_lo_u32_b32",
            valu<[](u32 a, u32 b, Env env) { return __builtin_popcount(a & ones(env.lane)) + b; }>);
  table.add("v_mbcnt_hi_u32_b32",
            valu<[](u32 a, u32 b, Env env) { return __builtin_popcount(a & ones(env.lane) >> 32) + b; }>);
  table.add("v_lshlrev_b64", common_valu<shift_left_u64, 1>);
  table.add("v_lshrrev_b64", valu<shift_right<u64>>);
  table.add("v_ashrrev_i64", valu<shift_right<i64>>);
  table.add("v_bfm_b32", valu<[](u32 width, u32 first) { return low_bits(width) << (first & 31); }>);
}

void add_words(Meanings& table) {
  table.add("v_mul_i32_i24",
            common_valu<[](u32 a, u32 b, Env env) { return narrow<i32>(signed24(a) * signed24(b), env); }, 1>,
            kSaturates);
  table.add("v_mul_hi_i32_i24", valu<[](u32 a, u32 b) -> i32 { return signed24(a) * signed24(b) >> 32; }>);
  table.add(
      "v_mul_u32_u24",
      common_valu<[](u32 a, u32 b, Env env) { return narrow<u32>(unsigned24(a) * unsigned24(b), env); }, 1>,
      kSaturates);
  table.add("v_mul_hi_u32_u24",
            valu<[](u32 a, u32 b) -> u32 { return unsigned24(a) * unsigned24(b) >> 32; }>);
  table.add("v_min_i32", common_valu<min<i32>, 1>);
  table.add("v_max_i32", common_valu<max<i32>, 1>);
  table.add("v_min_u32", common_valu<min<u32>, 1>);
  table.add("v_max_u32", valu<max<u32>>);
  table.add("v_add_co_u32", common_valu<[](u32 a, u32 b, Env env) { return add_carry(a, b, {}, env); }, 1>,
            kSaturates);
  table.add("v_sub_co_u32", valu<[](u32 a, u32 b, Env env) { return subtract_borrow(a, b, {}, env); }>,
            kSaturates);
  table.add("v_subrev_co_u32", valu<[](u32 a, u32 b, Env env) { return subtract_borrow(b, a, {}, env); }>,
            kSaturates);
  table.add("v_addc_co_u32", common_valu<add_carry, 1>, kSaturates);
  table.add("v_subb_co_u32", valu<subtract_borrow>, kSaturates);
  table.add("v_subbrev_co_u32",
            valu<[](u32 a, u32 b, Bit in, Env env) { return subtract_borrow(b, a, in, env); }>, kSaturates);
  table.add("v_add_u32", common_valu<plus<u32>, 1, 2>, kSaturates);
  table.add("v_sub_u32", common_valu<subtract<u32>, 1, 2>, kSaturates);
  table.add("v_subrev_u32", common_valu<subtract_reversed<u32>, 1>, kSaturates);
  table.add(
      "v_mad_i32_i24",
      valu<[](u32 a, u32 b, i32 c, Env env) { return narrow<i32>(signed24(a) * signed24(b) + c, env); }>,
      kSaturates);
  table.add(
      "v_mad_u32_u24",
      valu<[](u32 a, u32 b, u32 c, Env env) { return narrow<u32>(unsigned24(a) * unsigned24(b) + c, env); }>,
      kSaturates);
  table.add("v_mad_u64_u32", common_valu<multiply_add_u64, 1, 2, 5, 6>, kSaturates | kAddsWide);
  table.add("v_mad_i64_i32", valu<multiply_add_i64>, kSaturates | kAddsWide);
  table.add(
      "v_mad_nc_u64_u32",
      common_valu<[](u32 a, u32 b, Two<u32> c, Env env) { return multiply_add_u64(a, b, c, env).value; }, 2>,
      kSaturates | kAddsWide);
  table.add("v_mad_nc_i64_i32",
            valu<[](i32 a, i32 b, i64 c, Env env) { return multiply_add_i64(a, b, c, env).value; }>,
            kSaturates | kAddsWide);
  table.add("v_mad_u32", common_valu<[](u32 a, u32 b, u32 c) { return a * b + c; }, 1, 2>);
  table.add("v_add_nc_u64", common_valu<add_u64, 1>, kSaturates);
  table.add("v_sub_nc_u64", valu<subtract<u64>>, kSaturates);
  table.add("v_mul_u64", valu<[](u64 a, u64 b) { return a * b; }>);
  table.add("v_min_u64", valu<min<u64>>);
  table.add("v_max_u64", valu<max<u64>>);
  table.add("v_min_i64", valu<min<i64>>);
  table.add("v_max_i64", valu<max<i64>>);
  table.add("v_xad_u32", valu<[](u32 a, u32 b, u32 c) { return (a ^ b) + c; }>);
  table.add("v_lshl_add_u32", common_valu<[](u32 a, u32 b, u32 c) { return (a << (b & 31)) + c; }, 2, 3, 6>);
  table.add("v_add_lshl_u32", valu<[](u32 a, u32 b, u32 c) { return (a + b) << (c & 31); }>);
  table.add("v_add3_u32", common_valu<[](u32 a, u32 b, u32 c) { return a + b + c; }, 1, 2, 4>);
  table.add("v_lshl_add_u64", common_valu<shift_add_u64, 2, 3, 6>);
  table.add("v_mul_lo_u32", common_valu<[](u32 a, u32 b) { return a * b; }, 1, 2>);
  table.add("v_mul_hi_u32", common_valu<[](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }, 1, 2>);
  table.add("v_mul_hi_i32", valu<[](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; }>);
  table.add("v_add_i32", valu<plus<i32>>, kSaturates);
  table.add("v_sub_i32", valu<subtract<i32>>, kSaturates);
  add_three_way<i32>(table, "i32", 0);
  add_three_way<u32>(table, "u32", 0);
  add_min_and_max<i32>(table, "i32");
  add_min_and_max<u32>(table, "u32");
}

void add_halves(Meanings& table) {
  // Each of these also has a packed form.
  const auto both = [&](u64 halves, const char* stem, const Meaning& meaning, u64 flags = 0) {
    table.add(Name("v_%s", stem), meaning, flags | halves);
    table.add(Name("v_pk_%s", stem), meaning, flags | kPacked);
  };
  both(0, "add_u16", valu<plus<u16>>, kSaturates);
  both(0, "sub_u16", valu<subtract<u16>>, kSaturates);
  both(0, "mul_lo_u16", valu<[](u16 a, u16 b) -> u16 { return a * b; }>);
  both(0, "lshlrev_b16", valu<shift_left<u16>>);
  both(0, "lshrrev_b16", valu<shift_right<u16>>);
  both(0, "ashrrev_i16", valu<shift_right<i16>>);
  both(0, "max_u16", valu<max<u16>>);
  both(0, "max_i16", valu<max<i16>>);
  both(0, "min_u16", valu<min<u16>>);
  both(0, "min_i16", valu<min<i16>>);
  both(kHalves, "mad_u16", valu<multiply_add<u16>>, kSaturates);
  both(kHalves, "mad_i16", valu<multiply_add<i16>>, kSaturates);
  both(kHalves, "add_i16", valu<plus<i16>>, kSaturates);
  both(kHalves, "sub_i16", valu<subtract<i16>>, kSaturates);
  table.add("v_mov_b16", valu<[](u16 a) { return a; }>);
  table.add("v_not_b16", valu<[](u16 a) -> u16 { return ~a; }>);
  table.add("v_and_b16", valu<[](u16 a, u16 b) -> u16 { return a & b; }>);
  table.add("v_or_b16", valu<[](u16 a, u16 b) -> u16 { return a | b; }>);
  table.add("v_xor_b16", valu<[](u16 a, u16 b) -> u16 { return a ^ b; }>);
  table.add("v_cndmask_b16", valu<[](u16 a, u16 b, Bit pick) { return pick ? b : a; }>, kRawFloat);
  table.add("v_subrev_u16", valu<subtract_reversed<u16>>, kSaturates);
  table.add("v_mad_legacy_u16", valu<multiply_add<u16>>, kSaturates);
  table.add("v_mad_legacy_i16", valu<multiply_add<i16>>, kSaturates);
  table.add("v_mad_u32_u16", valu<multiply_add<u16, u32>>, kSaturates | kOpSel);
  table.add("v_mad_i32_i16", valu<multiply_add<i16, i32>>, kSaturates | kOpSel);
  add_three_way<i16>(table, "i16", kHalves);
  add_three_way<u16>(table, "u16", kHalves);
}

void add_parts(Meanings& table) {
  table.add("v_sat_pk_u8_i16", valu<[](i32 a) { return pack_bytes<u8>(i16(a), a >> 16); }>);
  table.add("v_sat_pk4_i4_i8", valu<pack_nibbles<true>>);
  table.add("v_sat_pk4_u4_u8", valu<pack_nibbles<false>>);
  table.add("v_dot2c_i32_i16", valu<dot<16, i32>>, kAccumulates | kSaturates);
  table.add("v_dot4c_i32_i8", valu<dot<8, i32>>, kAccumulates | kSaturates);
  table.add("v_dot8c_i32_i4", valu<dot<4, i32>>, kAccumulates | kSaturates);
  table.add("v_dot2_i32_i16", valu<dot<16, i32>>, kSaturates);
  table.add("v_dot2_u32_u16", valu<dot<16, u32>>, kSaturates);
  table.add("v_dot4_i32_i8", valu<dot<8, i32>>, kSaturates);
  table.add("v_dot4_u32_u8", valu<dot<8, u32>>, kSaturates);
  table.add("v_dot8_i32_i4", valu<dot<4, i32>>, kSaturates);
  table.add("v_dot8_u32_u4", valu<dot<4, u32>>, kSaturates);
  table.add("v_dot4_i32_iu8", valu<dot_of_either_sign<8>>, kSaturates | kSignChoices);
  table.add("v_dot8_i32_iu4", valu<dot_of_either_sign<4>>, kSaturates | kSignChoices);
  table.add("v_lerp_u8", valu<average_bytes>);
  table.add("v_sad_u8", valu<differences<8>>, kSaturates);
  table.add("v_sad_hi_u8", valu<differences<8, 16>>, kSaturates);
  table.add("v_sad_u16", valu<differences<16>>, kSaturates);
  table.add("v_sad_u32", valu<differences<32>>, kSaturates);
  table.add("v_msad_u8", valu<differences<8, 0, true>>, kSaturates);
  table.add("v_ashr_pk_i8_i32", valu<shift_and_pack<i8>>, kHalves);
  table.add("v_ashr_pk_u8_i32", valu<shift_and_pack<u8>>, kHalves);
  table.add("v_cvt_pk_u16_u32",
            valu<[](u32 a, u32 b) { return Two<u16>{saturate<u16>(a), saturate<u16>(b)}; }>);
  table.add("v_cvt_pk_i16_i32",
            valu<[](i32 a, i32 b) { return Two<i16>{saturate<i16>(a), saturate<i16>(b)}; }>);
}

}  // namespace

void add_integer(Meanings& table) {
  add_bitwise(table);
  add_words(table);
  add_halves(table);
  add_parts(table);
}
