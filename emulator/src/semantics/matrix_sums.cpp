// The rules are those that Xie et al. measured (MMA-Sim, arXiv 2511.10909). The widths in `add_to` are the
// ones that AMD reports to reproduce its 64 million captures from an MI300X.
#include "semantics/matrix_sums.h"

namespace {

Floats flushed(Floats x) { return exponent_field(x) == 0 ? floats_of(bits_in(x) & ~kMagnitudeBits) : x; }

// Every product is cut off, towards zero, 24 bits below the largest exponent. Then they add up exactly.
template <int Count, int Step>
[[gnu::always_inline]] inline Aligned align_group(const Products& products, int first) {
  Integers exponents[Count], top = 2 * kZeroExponent, units = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    exponents[i] = products.exponent(first + Step * i);
    top = at_least(top, exponents[i]);
  }
  const Integers bias = Float<f32>::kBias + 24 - top;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    // Any factor this small leaves nothing. A smaller one could make a denormal, which is slow on the host.
    const Floats factor = floats_of(at_least(exponents[i] + bias, 100) << 23);
    units += __builtin_convertvector(products.value(first + Step * i) * factor, Integers);
  }
  return {units, top};
}

// At the larger of the two exponents, C is rounded down to 24 bits of fraction and the sum to 32. Their total
// is rounded down to 32 significant bits, and then to the nearest f32.
template <bool DropsDistantC>
[[gnu::always_inline]] inline Floats add_to(Floats c, const Aligned& sum) {
  const Integers field = exponent_field(c), c_exponent = at_least(field, 1) - Float<f32>::kBias;
  const Integers c_size = (bits_in(c) & 0x7fffff) << 1 | at_most(field, 1) << 24;
  const Integers top = at_least(sum.exponent, c_exponent), c_shift = top - c_exponent,
                 shift = top - sum.exponent;
  Integers c_units = (bits_in(c) < 0 ? -c_size : c_size) >> at_most(c_shift, 31);
  if (DropsDistantC) c_units = c_shift > 25 ? 0 : c_units;
  const Integers units = c_units + (sum.units >> at_most(shift, 31));
  const Integers below =
      (shift < 8 ? sum.units << at_least(8 - shift, 0) : sum.units >> (at_most(shift - 8, 31) & 31)) & 255;

  // Each bit of `units` past 24 pushes one out of `below`. So does the lowest exponent.
  Integers lost = (units ^ units >> 31) >> 24 | ((top == 1 - Float<f32>::kBias) & 1);
  for (int by = 1; by < 8; by *= 2) lost |= lost >> by;
  const Doubles total =
      __builtin_convertvector(units, Doubles) * 256 + __builtin_convertvector(below & ~lost, Doubles);
  return __builtin_convertvector(total * powers_of_two(top - 32), Floats);
}

// The sum of the terms that are not finite, which then is the result. A product of 2**128 counts as infinite.
[[gnu::noinline]] Floats infinite_products(const Products& products, int first, int count, bool clamp) {
  Floats sum = 0;
  for (int k = first; k < first + count; ++k) {
    const Floats value = products.value(k);
    Integers infinite = exponent_field(value) == 255;
    if (!clamp) infinite |= products.exponent(k) + exponent_field(value) > 2 * Float<f32>::kBias;
    sum += infinite ? value * __builtin_inff() : 0;
  }
  return sum;
}

// An infinity that no term brought in becomes the largest number.
[[gnu::noinline]] Floats clamp_overflow(const Products& products, Floats c, Floats sum) {
  Floats zero_if_finite = c * 0;
  for (int k = 0; k < products.count; ++k) zero_if_finite += products.left(k) * 0 * products.right(k);
  return floats_of(bits_in(sum) +
                   (((bits_in(sum) & kMagnitudeBits) == kInfinityBits) & (zero_if_finite == 0)));
}

// gfx942. A group of 16 is summed as two of 8, the even and the odd, which are then aligned by rounding down.
template <int Group>
void add_aligned(const Products& products, Floats& result, bool clamp) {
  constexpr i32 kNan = 0xffc00000;
  const bool ordinary = products.a.finite && products.b.finite &&
                        products.a.largest_exponent + products.b.largest_exponent < Float<f32>::kBias;
  Floats c = result;
  for (int first = 0; first < products.count; first += Group) {
    Aligned sum = align_group<min(Group, 8), Group == 16 ? 2 : 1>(products, first);
    if (Group == 16) {
      const Aligned odd = align_group<8, 2>(products, first + 1);
      const Integers top = at_least(sum.exponent, odd.exponent);
      sum = {(sum.units >> at_most(top - sum.exponent, 31)) + (odd.units >> at_most(top - odd.exponent, 31)),
             top};
    }
    Floats infinite = exponent_field(c) == 255 ? c : 0, total = add_to<Group == 16>(c, sum);
    if (!ordinary) [[unlikely]]
      infinite += infinite_products(products, first, Group, clamp);
    if (clamp) [[unlikely]]
      total = clamp_overflow(products, 0, total);
    c = infinite == 0 ? total : infinite == infinite ? infinite : floats_of(kNan);
  }
  result = c;
}

// gfx90a. Products are added in pairs, as f32, and every step flushes.
template <int Group>
void add_pairwise(const Products& products, Floats& c, bool clamp) {
  const auto pair = [&](int k) {
    return flushed(flushed(products.value(k) + 0) + flushed(products.value(k + 1) + 0));
  };
  Floats sum = flushed(c) + 0;
  for (int k = 0; k < products.count; k += Group)
    sum = flushed(sum + (Group == 2 ? pair(k) : flushed(pair(k) + pair(k + 2))));
  c = clamp ? clamp_overflow(products, c, sum) : sum;
}

void add_fused(const Products& products, Floats& c, bool clamp) {
  Floats sum = c;
  for (int k = 0; k < products.count; ++k)
    sum = __builtin_elementwise_fma(Floats(products.left(k)), products.right(k), sum);
  c = clamp ? clamp_overflow(products, c, sum) : sum;
}

}  // namespace

Summation summation_for(const Architecture& architecture, const Shape& shape, bool keeps_single_denormals) {
  if (shape.a == Element::I8) return {add_integers<1>};
  if (shape.a == Element::F32)
    return {add_fused, {.denormals = keeps_single_denormals ? Denormals::Kept : Denormals::PlusZero}};
  if (architecture.matrix_rounding == MatrixRounding::PairwiseFlushed)
    return {shape.items() == 2 ? add_pairwise<2> : add_pairwise<4>, {.denormals = Denormals::PlusZero}};
  if (width(shape.a) <= 8) return {add_aligned<16>, {.aligned = true}};
  return {shape.a == Element::XF32 || shape.k == 4 ? add_aligned<4> : add_aligned<8>, {.aligned = true}};
}
