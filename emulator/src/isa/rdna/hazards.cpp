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

int wait_states(const Inst& first, const Inst& second, const Architecture& architecture) {
  if (second.unit != Unit::Vector) return 0;
  if (first.has(kMatrix)) {
    const bool feeds = writes(first, second.src[kMatrixA]) || writes(first, second.src[kMatrixB]) ||
                       (second.has(kSparse) && writes(first, second.src[kSparseIndices]));
    return second.has(kMatrix) && feeds;
  }
  if (is_named(first, "v_cmpx")) return is_named(second, "v_permlane");
  const bool uses = reads_result(second, first, [](const Operand&) { return true; });
  return is_slow(first, architecture) && uses ? kAfterTranscendental : 0;
}

int most_wait_states(const Inst& first, const Architecture& architecture) {
  return is_slow(first, architecture) ? kAfterTranscendental
                                      : first.has(kMatrix) || is_named(first, "v_cmpx");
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
