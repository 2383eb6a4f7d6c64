#include "semantics/atomics.h"

#include "base/formats.h"

template <auto F, class T>
static u64 update(u64 old, u64 data, u64) {
  return bits_of<T>(F(from_bits<T>(old), from_bits<T>(data)));
}

template <auto F, class Narrow = u32, class Long = u64>
constexpr Atomic atomic(const char* name, const char* lds_name, char lds_type, u64 flags = 0) {
  return {name, lds_name, lds_type, update<F, Narrow>, update<F, Long>, flags};
}

// The new value comes first and the one to compare with second. LDS has them the other way round.
static u64 compare_swap(u64 old, u64 data, u64 expected) { return old == expected ? data : old; }

constexpr auto kSmaller = [](auto old, auto data) { return min(old, data); };
constexpr auto kLarger = [](auto old, auto data) { return max(old, data); };

const Atomic kIntegerAtomics[] = {
    atomic<[](auto, auto data) { return data; }>("swap", nullptr, 0, kSwaps),
    {"cmpswap", nullptr, 0, compare_swap, compare_swap, kTwoData | kCompares},
    atomic<[](auto old, auto data) { return old + data; }>("add", "add", 'u', kAddsIntegers),
    atomic<[](auto old, auto data) { return old - data; }>("sub", "sub", 'u'),
    atomic<kSmaller, i32, i64>("smin", "min", 'i'),
    atomic<kSmaller>("umin", "min", 'u'),
    atomic<kLarger, i32, i64>("smax", "max", 'i'),
    atomic<kLarger>("umax", "max", 'u'),
    atomic<[](auto old, auto data) { return old & data; }>("and", "and", 'b'),
    atomic<[](auto old, auto data) { return old | data; }>("or", "or", 'b'),
    atomic<[](auto old, auto data) { return old ^ data; }>("xor", "xor", 'b'),
    atomic<[](auto old, auto limit) { return old >= limit ? 0 : old + 1; }>("inc", "inc", 'u'),
    atomic<[](auto old, auto limit) { return old == 0 || old > limit ? limit : old - 1; }>("dec", "dec", 'u'),
};

template <bool Larger, bool NumbersWin, class T>
T extreme_of(T old, T data) {
  return NumbersWin && is_nan(old) && is_nan(data) ? quiet(data) : extreme<Larger>(old, data, !NumbersWin);
}

template <class T>
static AtomicKernel extreme_update(bool larger, bool numbers_win) {
  if (numbers_win)
    return larger ? update<extreme_of<true, true, T>, T> : update<extreme_of<false, true, T>, T>;
  return larger ? update<extreme_of<true, false, T>, T> : update<extreme_of<false, false, T>, T>;
}

AtomicKernel extreme_update(bool larger, bool wide, bool numbers_win) {
  return wide ? extreme_update<f64>(larger, numbers_win) : extreme_update<f32>(larger, numbers_win);
}

u64 subtract_clamped_update(u64 old, u64 data, u64) { return old < data ? 0 : old - data; }
u64 subtract_if_enough_update(u64 old, u64 data, u64) { return old < data ? old : old - data; }

u64 add_f32_update(u64 old, u64 data, u64) { return bits_of(from_bits<f32>(old) + from_bits<f32>(data)); }
u64 add_f64_update(u64 old, u64 data, u64) { return bits_of(from_bits<f64>(old) + from_bits<f64>(data)); }

u64 add_f16x2_update(u64 old, u64 data, u64) {
  const auto a = from_bits<Two<f16>>(old), b = from_bits<Two<f16>>(data);
  return bits_of(Two<f16>{f16(a.low + b.low), f16(a.high + b.high)});
}

u64 add_bf16x2_update(u64 old, u64 data, u64) {
  const auto a = from_bits<Two<bf16>>(old), b = from_bits<Two<bf16>>(data);
  return bits_of(Two<bf16>{bf16::nearest(a.low + b.low), bf16::nearest(a.high + b.high)});
}
