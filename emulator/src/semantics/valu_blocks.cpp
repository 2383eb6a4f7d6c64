// Conversions of 8, 16 or 32 items in each lane, to or from a format of at most 8 bits, with one scale.
#include "semantics/matrix_factors.h"
#include "semantics/valu.h"

namespace {

constexpr int kMostItems = 32;

// What some registers hold in one lane, as a string of bits.
class LaneBits {
 public:
  u32 get(int item, int width) const {
    return bits(peek<u64>(bytes_ + item * width / 8), item * width % 8, width);
  }
  void set(int item, int width, u32 value) {
    u8* const place = bytes_ + item * width / 8;
    poke(place, peek<u64>(place) | (value & ones(width)) << item * width % 8);
  }

 private:
  u8 bytes_[4 * kMostItems + 8] = {};
};

// A source's value in one lane, and its undefined bits.
struct Held {
  LaneBits value, undefined;

  Held(Wave& wave, const Inst& inst, const Operand& source, int lane) {
    for (int i = 0; i < source.count; ++i) {
      const int reg = source.reg + i;
      value.set(i, 32, source.is_vector() ? lanes_of(wave.v(reg))[lane] : wave.scalar(source));
      undefined.set(i, 32,
                    source.is_vector() ? wave.undefined.bits(reg, lane) : wave.undefined.scalar(source));
      if (undefined.get(i, 32)) wave.pass_origin(inst.dst, reg);
    }
  }
};

// The lane that holds a lane's scale, and where its exponent starts.
struct ScalePlace {
  int lane, shift;
};

// A scale is an f32 of the lane's own, or a byte in one of the first 16 lanes.
ScalePlace scale_place(const Inst& inst, const Operand& scale, int lane) {
  if (scale.type == Type::F32) return {lane, Float<f32>::kMantissa};
  const int half = lane / 16,
            byte = width(inst.meaning->shape.a) == 8 ? (inst.imm ? half : 0) : inst.imm + half;
  return {lane % 16, 8 * byte};
}

// Two sources of items are interleaved.
void convert_lane(Wave& wave, const Inst& inst, int lane, LaneBits& result, LaneBits& undefined) {
  const Shape& shape = inst.meaning->shape;
  const Operand& scale_operand = inst.src[inst.src[2].count ? 2 : 1];
  const bool is_random = inst.src[2].count && shape.blocks == 1;
  const auto [scale_lane, shift] = scale_place(inst, scale_operand, lane);
  const Held sources[] = {{wave, inst, inst.src[0], lane},
                          {wave, inst, inst.src[2].count ? inst.src[1] : Operand{}, lane}};
  const Held scale(wave, inst, scale_operand, scale_lane);
  const f64 factor = factor_of(bits(scale.value.get(0, 32), shift, 8));
  const bool is_spoilt =
      bits(scale.undefined.get(0, 32), shift, 8) || (is_random && sources[1].undefined.get(0, 32));
  u32 seed = sources[1].value.get(0, 32);
  for (int i = 0; i < shape.k; ++i, seed = next_random(seed)) {
    const Held& source = sources[i % shape.blocks];
    f64 value = decode_item(source.value.get(i / shape.blocks, width(shape.a)), shape.a);
    value = width(shape.a) <= 8 ? value * factor : value / factor;
    if (is_random)
      value =
          round_randomly(value, seed, mini_format(shape.b, true).mantissa, mini_format(shape.b, true).bias);
    result.set(i, width(shape.b), encode_item(value, shape.b, wave.mode.fp16_overflow));
    if (is_spoilt || source.undefined.get(i / shape.blocks, width(shape.a)))
      undefined.set(i, width(shape.b), ~0u);
  }
}

void convert_block(Wave& wave, const Inst& inst) {
  Row results[kMostItems], undefined[kMostItems];
  for (int lane : Each{wave.exec()}) {
    LaneBits result, spoilt;
    convert_lane(wave, inst, lane, result, spoilt);
    for (int row = 0; row < inst.dst.count; ++row) {
      lanes_of(results[row])[lane] = result.get(row, 32);
      lanes_of(undefined[row])[lane] = spoilt.get(row, 32);
    }
  }
  for (int row = 0; row < inst.dst.count; ++row) {
    blend(wave.v(inst.dst.reg + row), results[row], wave.exec());
    wave.undefined.set(inst.dst.reg + row, undefined[row], wave.exec());
  }
}

}  // namespace

void add_block_conversions(Meanings& table) {
  using enum Element;
  const auto add = [&](const char* kind, u8 items, Element from, Element to, Type second,
                       Type third = Type::None, u8 sources = 1) {
    table.add(
        Name("v_cvt_%spk%d_%s_%s", kind, items / sources, name_of(to), name_of(from)),
        {.run = convert_block, .src = {Type::I32, second, third}, .shape = {0, items, sources, from, to}},
        kConvertsMany);
  };
  for (Element small : {Fp8, Bf8, Fp6, Bf6, Fp4}) {
    const bool is_six = width(small) == 6;
    for (Element large : {F32, F16, BF16}) {
      for (u8 items : {8, 16, 32}) {
        if (is_six != (items > 8)) continue;
        add("scalef32_", items, large, small, Type::F32);
        add("scalef32_sr_", items, large, small, Type::I32, Type::F32);
        add(items == 32 ? "scalef32_" : "scale_", items, small, large, items == 32 ? Type::F32 : Type::I32);
      }
    }
    if (is_six) add("scalef32_2x", 32, F32, small, Type::I32, Type::F32, 2);
  }
}
