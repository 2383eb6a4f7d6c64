// Number types and bit arithmetic.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <class A, class B>
constexpr bool same = std::is_same_v<A, B>;

template <int Bytes>
using Unsigned = __type_pack_element<__builtin_ctz(Bytes), u8, u16, u32, u64>;

template <class T>
constexpr auto bits_of(T value) {
  return __builtin_bit_cast(Unsigned<sizeof(T)>, value);
}

// Reads the low bytes of `bits` as a T.
template <class T>
constexpr T from_bits(u64 bits) {
  return __builtin_bit_cast(T, Unsigned<sizeof(T)>(bits));
}

template <class T>
T peek(const void* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void poke(void* to, T value) {
  memcpy(to, &value, sizeof value);
}

constexpr u64 ones(u64 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr u32 bits(u64 word, int first, int count) { return word >> first & ones(count); }
constexpr bool bit(u64 word, int index) { return word >> index & 1; }
constexpr i64 sign_extend(u64 value, int width) { return i64(value << (64 - width)) >> (64 - width); }
constexpr int lowest(u64 mask) { return __builtin_ctzll(mask); }
constexpr int highest(u64 mask) { return 63 - __builtin_clzll(mask); }
constexpr u64 divide_up(u64 value, u64 divisor) { return (value + divisor - 1) / divisor; }
constexpr u64 round_up(u64 value, u64 multiple) { return divide_up(value, multiple) * multiple; }

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
constexpr T saturate(i64 value) {
  constexpr bool is_signed = T(-1) < 0;
  constexpr i64 top = ones(8 * sizeof(T) - is_signed);
  return min(max(value, is_signed ? -top - 1 : 0), top);
}

// The index of the lowest one, and the number of zeros above the highest one; both are -1 for zero.
template <class T>
constexpr i32 first_one(T value) {
  return __builtin_ctzg(value, -1);
}

template <class T>
constexpr i32 leading_zeros(T value) {
  return __builtin_clzg(value, -1);
}

// Iterates over the set bits of a lane mask.
struct Each {
  u64 mask;
  Each begin() const { return *this; }
  Each end() const { return {0}; }
  bool operator!=(Each) const { return mask != 0; }
  void operator++() { mask &= mask - 1; }
  int operator*() const { return lowest(mask); }
};
