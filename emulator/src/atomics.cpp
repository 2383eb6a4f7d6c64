// What the atomic instructions compute.
#include "formats.h"
#include "memory.h"

template <auto F, class T>
static u64 update(u64 old, u64 data, u64) {
  return bits_of<T>(F(from_bits<T>(old), from_bits<T>(data)));
}

template <class T, class S = __make_signed(T)>
constexpr AtomicKernel kIntegerUpdates[kUpdates] = {
    update<[](T, T data) { return data; }, T>,
    update<[](T old, T data) { return old + data; }, T>,
    update<[](T old, T data) { return old - data; }, T>,
    update<min<S>, S>,
    update<min<T>, T>,
    update<max<S>, S>,
    update<max<T>, T>,
    update<[](T old, T data) { return old & data; }, T>,
    update<[](T old, T data) { return old | data; }, T>,
    update<[](T old, T data) { return old ^ data; }, T>,
    update<[](T old, T limit) { return old >= limit ? 0 : old + 1; }, T>,
    update<[](T old, T limit) { return old == 0 || old > limit ? limit : old - 1; }, T>,
};

AtomicKernel integer_update(Update which, bool wide) {
  return wide ? kIntegerUpdates<u64>[which] : kIntegerUpdates<u32>[which];
}

template <bool Larger, class T>
constexpr AtomicKernel kExtreme = update<[](T old, T data) { return extreme<Larger>(old, data, true); }, T>;

AtomicKernel extreme_update(bool larger, bool wide) {
  if (wide) return larger ? kExtreme<true, f64> : kExtreme<false, f64>;
  return larger ? kExtreme<true, f32> : kExtreme<false, f32>;
}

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
