// Branches, calls, waits, barriers and the MODE register.
#include "machine.h"

void Wave::set_mode(u32 value) {
  mode = value;
  // The default is rounding to nearest even (0) with denormals kept (3).
  const bool single = bits(mode, 0, 2) != 0 || bits(mode, 4, 2) != 3;
  const bool others = bits(mode, 2, 2) != 0 || bits(mode, 6, 2) != 3 || bit(mode, kFp16Overflow);
  unusual_floats = (single ? kSingle : 0) | (others ? kHalfOrDouble : 0);
}

namespace {

template <State Next>
void stop(Wave& wave, const Inst&) {
  wave.state = Next;
}

void branch(Wave& wave, const Inst& inst) {
  if (!inst.target) inst.target = fetch(wave, inst.offset + 4 + 4 * i64{inst.imm});
  wave.next = inst.target;
}

template <u16 Reg, bool IfSet>
void branch_on(Wave& wave, const Inst& inst) {
  constexpr Operand condition{Reg, Reg == kScc ? 1 : 2};
  const u64 value = wave.scalar(condition), undefined = wave.scalar_undefined(condition);
  if (undefined && !(value & ~undefined)) undefined_use(wave, Reg, "a branch");
  if ((value != 0) == IfSet) branch(wave, inst);
}

void save_pc(Wave& wave, const Inst& inst) { wave.set_scalar(inst.dst, kImageAddress + inst.offset + 4); }

void jump(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[0], kAllLanes, "a jump");
  wave.next = fetch(wave, wave.scalar(inst.src[0]) - kImageAddress);
  if (inst.dst.count) save_pc(wave, inst);
}

void call(Wave& wave, const Inst& inst) {
  save_pc(wave, inst);
  branch(wave, inst);
}

void wait(Wave& wave, const Inst& inst) {
  if (wave.sanitize) wait_for(wave, bits(inst.imm, 0, 4) | bits(inst.imm, 14, 2) << 4, bits(inst.imm, 8, 4));
}

void trap(Wave& wave, const Inst&) {
  fault(*wave.machine, "trap", {}, "the kernel trapped, as a failed assert or abort() does");
}

// The bits of MODE that s_getreg or s_setreg names.
u32 mode_mask(const Inst& inst) { return ones(bits(inst.imm, 11, 5) + 1) << bits(inst.imm, 6, 5); }

void get_register(Wave& wave, const Inst& inst) {
  wave.set_scalar(inst.dst, (wave.mode & mode_mask(inst)) >> bits(inst.imm, 6, 5));
}

void set_register(Wave& wave, const Inst& inst) {
  const u32 mask = mode_mask(inst);
  wave.set_mode((wave.mode & ~mask) | (wave.scalar(inst.src[0]) << bits(inst.imm, 6, 5) & mask));
}

// Register indexing: M0 holds the index in its low byte, and in bits 12 to 15 the operands it applies to.
void set_m0_bits(Wave& wave, u32 mask, u32 value, u32 undefined) {
  wave.s[kM0] = (wave.s[kM0] & ~mask) | (value & mask);
  wave.s_undefined[kM0] = (wave.s_undefined[kM0] & ~mask) | (undefined & mask);
}

void set_index(Wave& wave, const Inst& inst) {
  set_m0_bits(wave, 0xff, wave.scalar(inst.src[0]), wave.scalar_undefined(inst.src[0]));
}

void set_index_mode(Wave& wave, const Inst& inst) { set_m0_bits(wave, 0xf000, inst.imm << 12, 0); }

void indexing_on(Wave& wave, const Inst& inst) {
  set_index(wave, inst);
  set_m0_bits(wave, 0xf000, inst.imm << 4, 0);
  wave.mode |= 1 << kIndexing;
}

void indexing_off(Wave& wave, const Inst&) { wave.mode &= ~(1 << kIndexing); }

template <bool IndexSource>
void move_relative(Wave& wave, const Inst& inst) {
  require_defined(wave, {kM0, 1}, kAllLanes, "a register index");
  Operand from = inst.src[0], to = inst.dst;
  Operand& indexed = IndexSource ? from : to;
  if (u64{indexed.reg} + wave.s[kM0] + indexed.count > 102)
    fault(*wave.machine, "out-of-bounds", {}, "the index %u leads past the last scalar register",
          wave.s[kM0]);
  indexed.reg += wave.s[kM0];
  wave.set_scalar(to, wave.scalar(from), wave.scalar_undefined(from));
}

}  // namespace

void add_control(Table& t) {
  using enum Type;
  t.add(SOPP, 0, "s_nop", {nothing});
  t.add(SOPP, 1, "s_endpgm", {stop<State::Ended>});
  t.add(SOPP, 2, "s_branch", {branch});
  t.add(SOPP, 3, "s_wakeup", {nothing});
  t.add(SOPP, 4, "s_cbranch_scc0", {branch_on<kScc, false>});
  t.add(SOPP, 5, "s_cbranch_scc1", {branch_on<kScc, true>});
  t.add(SOPP, 6, "s_cbranch_vccz", {branch_on<kVcc, false>});
  t.add(SOPP, 7, "s_cbranch_vccnz", {branch_on<kVcc, true>});
  t.add(SOPP, 8, "s_cbranch_execz", {branch_on<kExec, false>});
  t.add(SOPP, 9, "s_cbranch_execnz", {branch_on<kExec, true>});
  t.add(SOPP, 10, "s_barrier", {stop<State::AtBarrier>});
  t.add(SOPP, 12, "s_waitcnt", {wait});
  t.add(SOPP, 14, "s_sleep", {nothing});
  t.add(SOPP, 15, "s_setprio", {nothing});
  t.add(SOPP, 18, "s_trap", {trap});
  t.add(SOPP, 19, "s_icache_inv", {nothing});
  t.add(SOPP, 28, "s_set_gpr_idx_off", {indexing_off});
  t.add(SOPP, 29, "s_set_gpr_idx_mode", {set_index_mode});
  t.add(SOPC, 17, "s_set_gpr_idx_on", {indexing_on, None, {I32}});
  t.add(SOP1, 50, "s_set_gpr_idx_idx", {set_index, None, {I32}});
  t.add(SOP1, 28, "s_getpc_b64", {save_pc, I64});
  t.add(SOP1, 29, "s_setpc_b64", {jump, None, {I64}});
  t.add(SOP1, 30, "s_swappc_b64", {jump, I64, {I64}});
  t.add(SOP1, 42, "s_movrels_b32", {move_relative<true>, I32, {I32}});
  t.add(SOP1, 43, "s_movrels_b64", {move_relative<true>, I64, {I64}});
  t.add(SOP1, 44, "s_movreld_b32", {move_relative<false>, I32, {I32}});
  t.add(SOP1, 45, "s_movreld_b64", {move_relative<false>, I64, {I64}});
  t.add(SOPK, 17, "s_getreg_b32", {get_register, I32});
  t.add(SOPK, 18, "s_setreg_b32", {set_register, None, {I32}});
  t.add(SOPK, 20, "s_setreg_imm32_b32", {set_register, None, {I32}}, kLiteral1);
  t.add(SOPK, 21, "s_call_b64", {call, I64});
  t.add(VOP1, 0, "v_nop", {nothing});
}
