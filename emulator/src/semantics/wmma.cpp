// WMMA and SWMMAC: where the matrices lie in the registers. Each 16 lanes are a group, with a lane for each
// row of A and each column of B.
//
// On RDNA3 every group holds all of A and B, and computes every second or fourth row of D from its own
// copies. On RDNA4 two groups share out K, and a wave of 64 has the later half of each lane's items 32 lanes
// further on.
#include "semantics/matrix_product.h"
#include "semantics/wmma_sums.h"

namespace wmma {
namespace {

constexpr int kGroup = 16, kHalfWave = kLanes / 2;

template <Element Result>
SumRule rule_for_halves(MatrixRounding rounding) {
  return rounding == MatrixRounding::Rdna3 ? add_rdna3<Result, true, Products>
                                           : add_rdna4<Result, 2, 2, Products>;
}

class Wmma : public Product<Wmma> {
 public:
  using Product::Product;

  void run() const {
    const u64 bad_rows = undefined_lines(kMatrixA), bad_columns = undefined_lines(kMatrixB);
    if (width(shape.result) == 16) return run_on_halves(bad_rows, bad_columns);
    add_products(summation(), fields.saturates, [&] { return with_signs(start_from_addend()); });
    mark_results(bad_rows, bad_columns, 1);
  }

 private:
  friend Product;
  const int lanes = wave.width, results = kGroup * kGroup / lanes;  // in each lane
  const bool repeated = fields.repeated;

  int depth(int operand) const { return operand == kMatrixA && sparse ? shape.k / 2 : shape.k; }
  // A wave of 64 does not split a single register.
  int used_lanes(int operand) const {
    return repeated || depth(operand) * width(shape.a) > 64 ? lanes : kHalfWave;
  }
  // Unpacking works on 64 lanes, so a wave of 32 has the later half of its registers moved there.
  bool is_folded(int operand) const { return lanes == kHalfWave && inst.src[operand].count > 1; }
  int items(int operand) const {
    return (inst.src[operand].count >> is_folded(operand)) * 32 / width(shape.a);
  }
  int index_bits() const { return 2 * inst.src[kMatrixA].count * 32 / width(shape.a); }

  int row_lane(int row) const { return column_lane(row) + row; }
  int column_lane(int row) const { return repeated ? row * kGroup & (lanes - 1) : 0; }

  Place place_of(int row) const {
    if (repeated) return {row >> (lanes / kHalfWave), column_lane(row)};
    return {row & (results - 1), row / 8 * kGroup + (row & 7 & -results) / 4 * kHalfWave};
  }

  // The first lane of each run of items, in the order of K. 16-bit items take the halves of the wave in turn.
  int run_lane(int operand, int run) const {
    if (repeated) return run * kHalfWave;
    const bool in_order = width(shape.a) == 16 || items(operand) * 2 == depth(operand);
    return in_order ? run * kGroup : run / 2 * kGroup + run % 2 * kHalfWave;
  }

  void read_factors(Factors& factors, u16* at, int operand, FactorForm form) const {
    const Row* rows = &wave.v(inst.src[operand].reg);
    const int count = inst.src[operand].count >> is_folded(operand);
    Row changed[8];
    if (is_folded(operand)) {
      for (int i = 0; i < count; ++i) {
        changed[i].lo = rows[i].lo;
        changed[i].hi = rows[count + i].lo;
      }
      rows = changed;
    }
    if (operand == kMatrixA && fields.negated_products) {
      const u32 signs = bit(fields.negated_products, 0) << 15 | u32{bit(fields.negated_products, 1)} << 31;
      for (int i = 0; i < count; ++i) changed[i] = rows[i] ^ signs;
      rows = changed;
    }
    const int length = items(operand);
    factors.read(rows, length, element(operand), ocp, form);
    for (int run = 0; run * length < depth(operand); ++run)
      for (int i = 0, lane = run_lane(operand, run); i < length; ++i) *at++ = i * kLanes + lane;
  }

  void choose_columns(u16* chosen, const u16* at, const Row& indices, int row) const {
    const int length = items(kMatrixA), first = first_index_bit(index_bits());
    for (int run = 0; run * length < depth(kMatrixA); ++run, at += 2 * length, chosen += length) {
      const int lane = run_lane(kMatrixA, run) + row, skipped = lane < lanes ? 0 : 2 * length;
      choose(chosen, at, lanes_of(indices)[lane & (lanes - 1)] >> (first + skipped), length);
    }
  }

  Summation summation() const {
    if (shape.result == Element::I32) {
      if (!fields.saturates) return {add_integers<1>};
      return {!repeated ? add_integers<2> : width(shape.a) == 8 ? add_integers<8> : add_integers<4>};
    }
    const MatrixRounding rounding = wave.launch->architecture.matrix_rounding;
    const SumRule rule = is_float8(shape.a)              ? add_rdna4<Element::F32, 2, 4, Products>
                         : shape.result == Element::F16  ? rule_for_halves<Element::F16>(rounding)
                         : shape.result == Element::BF16 ? rule_for_halves<Element::BF16>(rounding)
                                                         : rule_for_halves<Element::F32>(rounding);
    return {rule, factor_form(rounding, shape.a)};
  }

  Row* with_signs(Row* addends) const {
    const u32 cleared = u32{fields.absolute_addend} << 31, flipped = u32{bit(fields.negated, kMatrixC)} << 31;
    for (int i = 0; cleared | flipped && i < results; ++i) addends[i] = (addends[i] & ~cleared) ^ flipped;
    return addends;
  }

  // RDNA4 has two results in a register. RDNA3 has one, and leaves the other half of D alone.
  void run_on_halves(u64 bad_rows, u64 bad_columns) const {
    const auto half_of = [&](int item) { return repeated ? 2 * item + fields.upper_half : item; };
    const auto mask_of = [](int half) { return 0xffffu << half % 2 * 16; };
    Row sums[8];
    u64 bad[8] = {};
    for (int item = 0; item < results; ++item) {
      const int half = half_of(item), reg = addend.reg + half / 2;
      const Row codes = addend.is_vector() ? wave.v(reg) >> half % 2 * 16 : Row(addend.constant);
      unpack_item(reinterpret_cast<f32*>(sums + item), &codes, 0, shape.result, ocp);
      if (addend.is_vector()) bad[item] = undefined_lanes({u16(reg), 1}, mask_of(half));
    }
    add_products(summation(), wave.mode.fp16_overflow, [&] { return with_signs(sums); });
    spoil(bad, bad_rows, bad_columns);
    for (int item = 0; item < results; ++item) {
      const int half = half_of(item), reg = inst.dst.reg + half / 2;
      narrow(sums[item], shape.result);
      blend(wave.v(reg), sums[item] << half % 2 * 16, kAllLanes, ~mask_of(half));
      if (!bad[item] && !wave.undefined.lanes(reg)) continue;
      Row undefined;
      expand(undefined, bad[item]);
      wave.undefined.set(reg, undefined, wave.all_lanes, ~mask_of(half));
    }
  }

  // An undefined item spoils what its row or column goes into.
  u64 undefined_lines(int operand) const {
    // RDNA3 reads each row of A from one group only.
    const u64 row_lanes = lanes == kHalfWave ? 0xaaaa'5555 : 0x8888'4444'2222'1111;
    const u64 used = repeated && operand == kMatrixA ? row_lanes : ones(used_lanes(operand));
    u64 spoilt = undefined_factors(operand, index_bits(), used);
    if (repeated) return spoilt;
    spoilt |= spoilt >> kHalfWave;
    return spoilt | spoilt >> kGroup;
  }
};

void run_wmma(Wave& wave, const Inst& inst) { Wmma(wave, inst).run(); }

void add_shape(Meanings& table, u8 k, Element a, Element b, Element result, u64 flags = 0) {
  const Name types = result == Element::I32 ? Name("iu%d", width(a))
                     : is_float8(a)         ? Name("%s_%s", name_of(a), name_of(b))
                                            : Name("%s", name_of(a));
  table.add(Name("v_%s_%s_16x16x%d_%s", flags & kSparse ? "swmmac" : "wmma", name_of(result), k, types.text),
            {.run = run_wmma, .shape = {kGroup, k, 1, a, b, result}}, flags | kMatrix);
}

// The dense shape, and the sparse one with twice its K.
void add_pair(Meanings& table, u8 k, Element a, Element b, Element result) {
  add_shape(table, k, a, b, result);
  add_shape(table, 2 * k, a, b, result, kSparse);
}

}  // namespace
}  // namespace wmma

void add_wmma(Meanings& table) {
  using enum Element;
  for (Element half : (Element[]){F16, BF16}) {
    wmma::add_pair(table, 16, half, half, F32);
    wmma::add_pair(table, 16, half, half, half);
  }
  for (Element a : (Element[]){Fp8, Bf8})
    for (Element b : (Element[]){Fp8, Bf8}) wmma::add_pair(table, 16, a, b, F32);
  wmma::add_pair(table, 16, I8, I8, I32);
  wmma::add_pair(table, 16, I4, I4, I32);
  wmma::add_pair(table, 32, I4, I4, I32);
}
