// RDNA's hardware waits for most results by itself. These are the exceptions, by the manuals and by LLVM's
// hazard recognizer. A wait state here is a vector ALU instruction.
#include "isa/hazards.h"

#include "isa/rdna/decode.h"

namespace rdna {

// On RDNA3 a transcendental's result is safe after six vector instructions, or two transcendental ones.
constexpr int kAfterTranscendental = 6;

static bool is_slow(const Inst& inst, const Architecture& architecture) {
  return architecture.has(kSlowTranscendentals) && is_transcendental(inst);
}

// For how many vector instructions this one may still be reading its sources and writing its result. Where
// versions of LLVM differ, this is the least that any asks for.
static int runs_beside(const Inst& inst, const Architecture& architecture) {
  if (!architecture.has(kCoexecution)) return 0;
  if (!inst.has(kMatrix)) return is_transcendental(inst) && inst.meaning->dst != Type::F64;
  const Shape& shape = inst.meaning->shape;
  if (shape.a == Element::F32) return 0;
  if (shape.result == Element::I32) return inst.has(kSparse) ? 4 : 8;
  if (inst.has(kSparse)) return 2;
  const bool is_quick =
      shape.k == 64 || (inst.has(kAnyFormat) && max(width(inst.matrix.a), width(inst.matrix.b)) == 4);
  return is_quick ? 1 : 4;
}

int wait_states(const Inst& first, const Inst& second, const Architecture& architecture) {
  if (second.unit != Unit::Vector) return 0;
  const int beside = runs_beside(first, architecture);
  const bool uses = reads_result(second, first, [](const Operand&) { return true; });
  if (first.has(kMatrix) && second.has(kMatrix)) {
    const bool feeds = writes(first, second.src[kMatrixA]) || writes(first, second.src[kMatrixB]) ||
                       (second.has(kSparse) && writes(first, second.src[kSparseIndices]));
    return feeds && (beside || !architecture.has(kCoexecution)) ? beside + 1 : 0;
  }
  if (beside && !is_transcendental(second)) {
    const bool overwrites = writes(second, first.src[0]) || writes(second, first.src[1]) ||
                            (first.has(kMatrix) && writes(second, first.dst));
    return uses || overwrites ? beside : 0;
  }
  if (is_named(first, "v_cmpx")) return is_named(second, "v_permlane");
  return is_slow(first, architecture) && uses ? kAfterTranscendental : 0;
}

int most_wait_states(const Inst& first, const Architecture& architecture) {
  if (is_slow(first, architecture)) return kAfterTranscendental;
  return runs_beside(first, architecture) + (first.has(kMatrix) || is_named(first, "v_cmpx"));
}

int states_passed(const Inst& first, const Inst& between) {
  if (!is_transcendental(first))
    return between.unit == Unit::Vector && (first.has(kMatrix) || !is_named(between, "v_nop"));
  // Vector memory and LDS instructions wait for the vector ALU, as s_waitcnt_depctr can.
  const bool drains = is_named(between, "s_waitcnt_depctr") && from_bits<Depctr>(between.imm).va_vdst == 0;
  if (drains || between.unit == Unit::VectorMemory || between.unit == Unit::Lds) return kAfterTranscendental;
  return is_transcendental(between) ? kAfterTranscendental / 2 : between.unit == Unit::Vector;
}

}  // namespace rdna
