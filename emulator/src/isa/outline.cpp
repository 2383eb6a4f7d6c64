#include "isa/outline.h"

#include "isa/hazards.h"

static bool has_any_name(const Inst& inst, auto... starts) { return (is_named(inst, starts) || ...); }

// The compiler keeps track of which lanes take which way with these.
static bool is_mask_logic(const Inst& inst) {
  return has_any_name(inst, "s_and_", "s_andn", "s_or_", "s_orn", "s_xor_", "s_not_", "s_cselect_");
}

static bool is_move(const char* name) {
  return strstr(name, "_mov") || strstr(name, "v_accvgpr_") || strstr(name, "lane_b32");
}

km_purpose purpose_of(const Inst& inst) {
  if (inst.has(kBranches))
    return inst.has(kLeaves) ? KM_JUMP : is_named(inst, "s_cbranch_exec") ? KM_SKIP : KM_BRANCH;
  if (inst.has(kLeaves))
    return has_any_name(inst, "s_swappc", "s_swap_pc", "s_call", "s_trap") ? KM_WORK : KM_END;
  if (has_any_name(inst, "v_cmpx", "s_and_saveexec")) return KM_MASK;
  const bool narrows = inst.dst.reg == kExec && (inst.src[0].reg == kExec || inst.src[1].reg == kExec);
  if (narrows && has_any_name(inst, "s_and_", "s_andn2_")) return KM_MASK;
  if (inst.has(kDual))
    return is_move(inst.opcode->name) && is_move(inst.dual.second->name) ? KM_FILLER : KM_WORK;
  if (inst.has(kBarrier) || inst.is_memory()) return KM_WORK;
  const bool has_result = inst.dst.count || inst.sdst.count || has_any_name(inst, "s_cmp", "s_bitcmp");
  return !has_result || is_mask_logic(inst) || is_move(inst.opcode->name) ? KM_FILLER : KM_WORK;
}

namespace {

// Follows the results of comparisons through the scalar registers, in the order in which the code lies.
class Comparisons {
 public:
  Comparisons() { memset(origins_, -1, sizeof origins_); }

  // The one behind an instruction's result or decision.
  i32 behind(const Inst& inst) const {
    // A truth value may go through a register and be compared again.
    const int first = inst.src[0].reg;
    if (is_named(inst, "s_cmp") && first < kFirstConstant && is_truth_[first]) return origins_[first];
    if (has_any_name(inst, "v_cmp", "s_cmp", "s_bitcmp")) return inst.offset;
    if (has_any_name(inst, "s_cbranch_scc", "s_cselect_")) return origins_[kScc];
    if (is_named(inst, "s_cbranch_vcc")) return origins_[kVcc];
    if (!is_mask_logic(inst) && !is_named(inst, "s_mov_")) return -1;
    i32 found = -1;
    for (const Operand& source : inst.src) {
      if (!source.count || source.is_constant() || source.reg == kExec) continue;
      // The two halves of `a && b` are one condition, and the later stands for it.
      if (source.is_vector() || origins_[source.reg] < 0) return -1;
      found = max(found, origins_[source.reg]);
    }
    return found;
  }

  void note(const Inst& inst) {
    const i32 origin = behind(inst);
    const bool is_truth =
        is_named(inst, "s_cselect_") && inst.src[0].is_constant() && inst.src[1].is_constant();
    for (const Operand& result : (Operand[]){inst.dst, inst.sdst}) {
      for (int reg = result.reg; reg < result.reg + result.count && reg < kFirstConstant; ++reg) {
        origins_[reg] = strstr(inst.opcode->name, "saveexec") ? -1 : origin;
        is_truth_[reg] = is_truth;
      }
    }
    const bool sets_scc = inst.has(kSetsScc) || has_any_name(inst, "s_cmp", "s_bitcmp", "s_add", "s_sub");
    if (sets_scc) origins_[kScc] = origin;
  }

 private:
  i32 origins_[kVgpr];
  bool is_truth_[kFirstConstant] = {};
};

}  // namespace

u64 outline(const Architecture& architecture, const u8* code, u64 size, u64 offset,
            km_outline_entry* entries) {
  Comparisons comparisons;
  u64 count = 0;
  for (u64 at = 0; at + 4 <= size;) {
    Inst inst;
    const bool known = !architecture.encodings->decode(inst, architecture, code + at, size - at);
    inst.offset = offset + at;
    entries[count] = {inst.offset, KM_END, -1, -1};
    if (known) {
      entries[count] = {inst.offset, purpose_of(inst), i32(inst.branch_target()), comparisons.behind(inst)};
      comparisons.note(inst);
    }
    ++count;
    at += round_up(inst.size, 4);
  }
  return count;
}
