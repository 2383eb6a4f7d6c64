// CDNA5's WMMA and SWMMAC, which go deeper along K than RDNA's. Lane l and lane l + 16 share a row of A or a
// column of B, in runs that they take in turn. The layouts are those of Triton and CK.
//
// No result from a card is published, so each sum is made in f64 and rounded once.
#include "semantics/matrix_product.h"

namespace {

constexpr int kSide = 16;

class DeepWmma : public Product<DeepWmma> {
 public:
  using Product::Product;

  void run() {
    f64 a[2 * kSide][kMaxDepth], b[kSide][kMaxDepth];
    const u32 bad_columns = read_lines(b, kMatrixB, 0);
    u32 bad_rows = 0;
    for (int block = 0; block < shape.blocks; ++block)
      bad_rows |= read_lines(a + kSide * block, kMatrixA, block) << kSide * block;
    Doubles columns[kMaxDepth];
    for (int k = 0; k < shape.k; ++k)
      for (int column = 0; column < kSide; ++column) columns[k][column] = b[column][k];

    Row results[2 * 8] = {}, undefined[2 * 8] = {};
    for (int row = 0; row < lines; ++row) {
      Doubles sums = 0;
      for (int i = 0; i < shape.k >> sparse; ++i) sums += a[row][i] * columns[sparse ? step_of(row, i) : i];
      const int item = row / kSide * 8 + row % 8, first = row / 8 % 2 * kSide;
      for (int column = 0; column < kSide; ++column) {
        const auto [c, is_undefined] = addend_at(item, first + column);
        const int at = item * width(shape.result);
        lanes_of(results[at / 32])[first + column] |= total(sums[column], c) << at % 32;
        if (is_undefined || bit(bad_rows, row) || bit(bad_columns, column))
          lanes_of(undefined[at / 32])[first + column] |= ones(width(shape.result)) << at % 32;
      }
    }
    for (int i = 0; i < inst.dst.count; ++i) {
      wave.v(inst.dst.reg + i) = results[i];
      if (nonzero(undefined[i]))
        wave.undefined.set(inst.dst.reg + i, undefined[i], wave.all_lanes);
      else
        wave.undefined.define(inst.dst.reg + i, kAllLanes);
    }
  }

 private:
  // How many steps along K follow one another in a lane.
  int run_length(int operand) const {
    const int bits = width(element(operand)), dense = bits == 32 ? 2 : bits < 8 ? 32 : 128 / bits;
    return sparse && operand == kMatrixB ? 2 * dense : dense;
  }

  // Gives 16 rows of A or columns of B with their scales. Returns those that have something undefined.
  u32 read_lines(f64 (*lines)[kMaxDepth], int operand, int block) const {
    const int depth = operand == kMatrixA ? shape.k >> sparse : shape.k, run = run_length(operand);
    Operand source = inst.src[operand];
    if (operand == kMatrixA) source.count /= shape.blocks;
    source.reg += block * source.count;
    for (int item = 0; item < depth / 2; ++item) {
      f32 values[kLanes];
      unpack_item(values, &wave.v(source.reg), item, element(operand), true);
      for (int lane = 0; lane < 2 * kSide; ++lane)
        lines[lane % kSide][(item / run * 2 + lane / kSide) * run + item % run] = values[lane];
    }
    u64 bad = undefined_lanes(source, ~0u, wave.all_lanes);
    if (sparse && operand == kMatrixA) bad |= undefined_lanes(inst.src[kSparseIndices], ~0u, wave.all_lanes);
    if (inst.has(kScaled)) bad |= apply_scales(lines, operand, block);
    return u16(bad | bad >> kSide);
  }

  // A line has a byte for each 32 or 16 steps. Returns the lines whose scales are undefined.
  u32 apply_scales(f64 (*lines)[kMaxDepth], int operand, int block) const {
    const Operand& scales = inst.src[kScaleA + operand];
    const bool is_tall = operand == kMatrixA && shape.blocks > 1;
    const int first = kSide * (is_tall ? block : bit(fields.upper_scales, operand)),
              steps = shape.k / inst.bytes;
    const u64 uniform = scales.is_vector() ? 0 : wave.scalar(scales);
    if (uniform != u8(uniform) * (ones(8 * inst.bytes) / 255))
      fault(*wave.launch, "unknown-instruction", {}, "a scalar with scales that differ");
    for (int line = 0; line < kSide; ++line) {
      for (int i = 0; i < inst.bytes; ++i) {
        const u8 code =
            scales.is_vector() ? lanes_of(wave.v(scales.reg + i / 4))[first + line] >> i % 4 * 8 : uniform;
        const ScaleFormat format = fields.scale_formats[operand];
        const f64 scale = format == ScaleFormat::E8M0
                              ? factor_of(code)
                              : (format == ScaleFormat::E5M3 ? kE5m3 : kFp8Ocp).decode(code);
        for (int k = i * steps; k < (i + 1) * steps; ++k) lines[line][k] *= scale;
      }
    }
    if (!scales.is_vector()) return wave.undefined.scalar(scales) ? ones(kSide) : 0;
    return undefined_lanes(scales, ~0u, ones(kSide) << first) >> first;
  }

  // Where item `i` of a sparse row belongs. The first half of its indices is in the row's first lane.
  int step_of(int row, int i) const {
    const int each = shape.k / 4, at = 2 * (i % each);
    return i / 2 * 4 +
           bits(lanes_of(wave.v(inst.src[kSparseIndices].reg + at / 32))[row + i / each * kSide], at % 32, 2);
  }

  struct Addend {
    u32 code;
    bool is_undefined;
  };

  Addend addend_at(int item, int lane) const {
    const int size = width(shape.addend), reg = addend.reg + item * size / 32, shift = item * size % 32;
    if (!addend.is_vector()) return {bits(addend.constant, 0, size), false};
    const bool is_undefined = wave.tail_may_be_undefined && bits(wave.undefined.bits(reg, lane), shift, size);
    if (is_undefined) wave.pass_origin(inst.dst, reg);
    return {bits(lanes_of(wave.v(reg))[lane], shift, size), is_undefined};
  }

  u32 total(f64 products, u32 code) const {
    if (shape.result == Element::I32) {
      const i64 sum = i64(products) + i32(code);
      return fields.saturates ? saturate<i32>(sum) : sum;
    }
    f64 c = decode_item(code, shape.addend);
    if (fields.absolute_addend) c = __builtin_fabs(c);
    return encode_item(products + (fields.negated ? -c : c), shape.result, wave.mode.fp16_overflow);
  }
};

}  // namespace

void add_deep_wmma(Meanings& table) {
  using enum Element;
  const auto add = [&](const char* name, Shape shape, u64 flags = 0, u8 scale_bytes = 0) {
    table.add(name,
              {.run = [](Wave& wave, const Inst& inst) { DeepWmma(wave, inst).run(); },
               .bytes = scale_bytes,
               .shape = shape},
              flags | kMatrix);
  };
  // The dense shape, and the sparse one with twice its K.
  const auto add_both = [&](const char* types, u8 k, Element a, Element b, Element result) {
    add(Name("v_wmma_%s_16x16x%d_%s", name_of(result), k, types), {kSide, k, 1, a, b, result});
    if (k < kMaxDepth)
      add(Name("v_swmmac_%s_16x16x%d_%s", name_of(result), 2 * k, types), {kSide, u8(2 * k), 1, a, b, result},
          kSparse);
  };
  add("v_wmma_f32_16x16x4_f32", {kSide, 4, 1, F32, F32});
  add("v_wmma_bf16f32_16x16x32_bf16", {kSide, 32, 1, BF16, BF16, BF16, F32});
  add_both("iu8", 64, I8, I8, I32);
  for (Element half : {F16, BF16})
    for (Element result : {F32, half}) add_both(name_of(half), 32, half, half, result);
  for (Element a : {Fp8, Bf8})
    for (Element b : {Fp8, Bf8})
      for (Element result : {F32, F16})
        for (u8 k : {64, 128}) add_both(Name("%s_%s", name_of(a), name_of(b)), k, a, b, result);
  for (u8 scale_bytes : {0, 4, 8}) {
    const char* const family = !scale_bytes ? "wmma" : scale_bytes == 4 ? "wmma_scale" : "wmma_scale16";
    const u64 flags = scale_bytes ? u64{kScaled} : 0;
    add(Name("v_%s_f32_16x16x128_f8f6f4", family), {kSide, 128, 1, Fp8, Fp8}, flags | kAnyFormat,
        scale_bytes);
    add(Name("v_%s_f32_32x16x128_f4", family), {kSide, 128, 2, Fp4, Fp4}, flags, scale_bytes);
  }
}
