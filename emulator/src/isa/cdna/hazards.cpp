// The wait states that software must put between two instructions. The figures are those of the CDNA manuals'
// tables of dependencies, and of LLVM's hazard recognizer where the two differ.
#include "isa/hazards.h"

#include "isa/cdna/decode.h"

namespace cdna {

namespace {

// These have a faster pipeline than f32 and f64 do.
bool is_xdl(const Inst& inst, const Architecture& architecture) {
  const Element element = inst.meaning->shape.a;
  return architecture.has(kXdlPipeline) && element != Element::F32 && element != Element::F64;
}

// A pass is four cycles.
int passes(const Inst& inst, const Architecture& architecture) {
  const Shape& shape = inst.meaning->shape;
  const bool is_slow = inst.has(kAnyFormat) && max(width(inst.matrix.a), width(inst.matrix.b)) == 8;
  return is_xdl(inst, architecture) && shape.blocks == 1 && !is_slow ? shape.m / 4 : shape.m / 2;
}

// Until a matrix instruction's result is in its registers.
int result_delay(const Inst& inst, const Architecture& architecture, bool for_memory) {
  const Shape& shape = inst.meaning->shape;
  if (shape.a == Element::F64) {
    if (shape.m == 4) return for_memory ? 9 : 6;
    return for_memory ? 18 : architecture.has(kLateMatrixResults) ? 19 : 11;
  }
  const int count = passes(inst, architecture);
  if (!architecture.has(kXdlPipeline)) return count + 3;
  return is_xdl(inst, architecture) ? count + 3 + (architecture.has(kLateMatrixResults) && count > 2)
                                    : count + 2;
}

int after_matrix(const Inst& first, const Inst& second, const Architecture& architecture) {
  const int delay = result_delay(first, architecture, second.is_memory());
  if (!second.has(kMatrix)) {
    const bool overwrites = second.unit == Unit::Vector && writes(first, second.dst);
    return overwrites || reads_result(second, first, [](const Operand&) { return true; }) ? delay : 0;
  }
  if (writes(first, second.src[kMatrixA]) || writes(first, second.src[kMatrixB])) return delay;
  // An accumulator is passed straight on if it is exactly the same registers.
  const Operand& sum = second.has(kSparse) ? second.dst : second.src[kMatrixC];
  const bool is_same = sum.reg == first.dst.reg && sum.count == first.dst.count;
  const bool is_alike =
      first.meaning->shape.a == second.meaning->shape.a && first.meaning->shape.a != Element::F64;
  return writes(first, sum) && !is_same && is_alike ? passes(first, architecture) : 0;
}

int after_vector(const Inst& first, const Inst& second, const Architecture& architecture) {
  const auto is_vector = [](const Operand& source) { return source.is_vector(); };
  const auto is_scalar = [](const Operand& source) {
    return !source.is_vector() && source.type != Type::Mask;
  };
  if (second.unit == Unit::VectorMemory) return reads_result(second, first, is_scalar) ? 5 : 0;
  if (second.unit != Unit::Vector) return 0;
  if (second.dpp.kind && (first.has(kWritesExec) || writes(first, {kExec, 2}))) return 5;
  if (is_named(second, "v_div_fmas") && writes(first, {kVcc, 2})) return 4;
  const bool picks_lane = is_named(second, "v_readlane") || is_named(second, "v_writelane");
  if (picks_lane && writes(first, second.src[1])) return 4;
  if (second.dpp.kind && writes(first, second.src[0])) return 2;
  if (second.has(kMatrix) && reads_result(second, first, is_vector)) return 2;
  if (!architecture.has(kForwardingHazards)) return 0;
  if (reads_result(second, first, is_scalar) && !second.has(kMatrix)) return 2;
  return reads_result(second, first, is_vector) && is_transcendental(first) && !is_transcendental(second);
}

// Until a store has read its data. One of more than two dwords reads it late, though a scalar offset in a
// register takes one of those states (LLVM's pull request 197267, measured on gfx950).
int store_delay(const Inst& inst, const Architecture& architecture) {
  if (inst.unit != Unit::VectorMemory || inst.src[kData].count <= 2) return 0;
  return inst.src[kOffset].is_constant() + architecture.has(kLateStoreData);
}

}  // namespace

int wait_states(const Inst& first, const Inst& second, const Architecture& architecture) {
  if (first.has(kMatrix)) return after_matrix(first, second, architecture);
  if (first.unit == Unit::Vector) return after_vector(first, second, architecture);
  if (first.unit == Unit::Scalar) return second.has(kDirect) && writes(first, {kM0, 1});
  const bool overwrites = second.unit == Unit::Vector && writes(second, first.src[kData]);
  return overwrites ? store_delay(first, architecture) : 0;
}

int most_wait_states(const Inst& first, const Architecture& architecture) {
  if (first.has(kMatrix))
    return max(result_delay(first, architecture, true), result_delay(first, architecture, false));
  if (first.unit == Unit::Vector) return first.dst.is_vector() && !first.sdst.count ? 2 : 5;
  return first.unit == Unit::Scalar ? writes(first, {kM0, 1}) : store_delay(first, architecture);
}

int states_passed(const Inst&, const Inst& between) {
  return between.has(kIdles) ? 1 + bits(between.imm, 0, 4) : 1;
}

}  // namespace cdna
