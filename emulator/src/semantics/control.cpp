// Branches, calls, waits and the hardware registers.
#include "machine/progress.h"
#include "machine/undefined_uses.h"
#include "semantics/meanings.h"

namespace {

void end_program(Wave& wave, const Inst&) {
  wave.state = State::Ended;
  wave.flow = Flow::PauseAtNext;
}

void branch(Wave& wave, const Inst& inst) { wave.go(Flow::Jump, inst.branch_target()); }

template <u16 Reg, bool IfSet>
void branch_on(Wave& wave, const Inst& inst) {
  constexpr Operand condition{Reg, Reg == kScc ? 1 : 2};
  const u64 value = wave.scalar(condition) & wave.all_lanes,
            undefined = Reg == kExec ? 0 : wave.undefined.scalar(condition) & wave.all_lanes;
  if (undefined && !(value & ~undefined)) undefined_branch(wave, Reg);
  if ((value != 0) == IfSet) branch(wave, inst);
}

void save_pc(Wave& wave, const Inst& inst) {
  wave.set_scalar(inst.dst, wave.launch->module.address + inst.offset + 4);
}

void jump(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[0], kAllLanes, "a jump");
  wave.go(Flow::Jump, wave.scalar(inst.src[0]) - wave.launch->module.address);
  if (inst.dst.count) save_pc(wave, inst);
}

void jump_by(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[0], kAllLanes, "a jump");
  wave.go(Flow::Jump, inst.offset + inst.size + wave.scalar(inst.src[0]));
}

void call(Wave& wave, const Inst& inst) {
  save_pc(wave, inst);
  branch(wave, inst);
}

void doze(Wave& wave, const Inst& inst) {
  note_sleep(wave, 64 * (inst.imm & 127));
  note_waiting(wave);
}

// The only other message gives up the wave's registers before it ends.
void send_message(Wave& wave, const Inst& inst) {
  constexpr int kInterrupt = 1;
  if (inst.imm == kInterrupt) serve_host_calls(*wave.launch);
}

// Workgroups are dealt to the dies in turn, then to the engines of a die, then to its compute units.
u32 die_of(const Wave& wave) { return (wave.workgroup->number - 1) % wave.launch->architecture.card.dies; }
u32 unit_of(const Wave& wave) {
  const km_card& card = wave.launch->architecture.card;
  return (wave.workgroup->number - 1) % card.compute_units / card.dies;
}

// The one queue has doorbell 0.
void ask_message(Wave& wave, const Inst& inst) {
  constexpr int kRealTime = 131, kEngineAndDie = 135;
  const u32 place = unit_of(wave) % wave.launch->architecture.card.engines_per_die | die_of(wave) << 16;
  wave.set_scalar(inst.dst, inst.imm == kRealTime ? read_clock(wave) : inst.imm == kEngineAndDie ? place : 0);
  issue(wave, inst, kSmem);
}

void leave_code(Wave& wave, const Inst&) {
  fault(*wave.launch, "out-of-bounds", {}, "execution leaves the code");
}

void trap(Wave& wave, const Inst&) {
  const char* const said = wave.launch->device.board.host_calls.last_error;
  if (*said) fault(*wave.launch, "trap", {}, "%s", said);
  fault(*wave.launch, "trap", {}, "the kernel trapped, as a failed assert or abort() does");
}

u32 hardware_register(Wave& wave, HardwareField::Id id) {
  const Architecture& architecture = wave.launch->architecture;
  const km_card& card = architecture.card;
  const u32 unit = unit_of(wave);
  switch (id) {
    case HardwareField::kMode:
      return bits_of(wave.mode) & architecture.mode_bits;
    case HardwareField::kStatus: {
      constexpr int kExecIsZero = 9, kVccIsZero = 10, kValid = 16;
      return (wave.s[kScc] && !architecture.has(kRdna4Encodings)) | !wave.exec() << kExecIsZero |
             !wave.scalar(wave.mask(kVcc)) << kVccIsZero | 1 << kValid;
    }
    case HardwareField::kPrivateState:  // up to HIP 6, __smid() takes it for kPlace. Its priorities stay 0
      return wave.s[kScc] << 9;
    case HardwareField::kPlace: {
      struct {
        u32 wave : 4, simd : 2, pipe : 2, unit : 4, array : 1, engine : 3, rest : 16;
      } place = {wave.index / card.simds,
                 wave.index % card.simds,
                 0,
                 unit / card.engines_per_die,
                 0,
                 unit % card.engines_per_die,
                 0};
      return bits_of(place);
    }
    case HardwareField::kRdnaPlace: {
      const u32 in_engine = unit / card.engines_per_die;
      struct {
        u32 wave : 8, simd : 2, unit : 6, array : 2, engine : 14;
      } place = {wave.index / card.simds, wave.index % card.simds, in_engine / 2, in_engine % 2,
                 unit % card.engines_per_die};
      return bits_of(place);
    }
    case HardwareField::kCycles: {
      const int width = architecture.has(kWideCycleCounter) ? 32 : 20;
      return read_clock(wave, width) & ones(width);
    }
    case HardwareField::kCyclesHigh:
      return read_clock(wave) >> 32;
    case HardwareField::kDie:
      return die_of(wave);
    case HardwareField::kQueuePlace:  // all are in one queue
      return wave.workgroup->slot % 32 << 16;
    case HardwareField::kCluster: {
      const Launch& launch = *wave.launch;
      if (launch.cluster_size() == 1) return 0;
      u32 place = 0;
      for (int axis = 2; axis >= 0; --axis)
        place = place * launch.cluster[axis] + wave.workgroup->in_cluster(axis);
      return (launch.cluster_of(wave.workgroup->number) % 15 + 1) << 6 | place << 21;
    }
    case HardwareField::kScheduling:  // it is only written
      return 0;
  }
}

void get_register(Wave& wave, const Inst& inst) {
  const auto [id, first, width] = inst.hardware;
  wave.set_scalar(inst.dst, bits(hardware_register(wave, id), first, width));
}

void set_mode_bits(Wave& wave, u32 mask, u32 value) {
  mask &= wave.launch->architecture.mode_bits;
  wave.mode = from_bits<Mode>((bits_of(wave.mode) & ~mask) | (value & mask));
}

void set_register(Wave& wave, const Inst& inst) {
  if (inst.hardware.id != HardwareField::kMode) return;
  const u32 mask = ones(inst.hardware.width) << inst.hardware.first;
  if (wave.undefined.scalar(inst.src[0]) << inst.hardware.first & mask)
    undefined_decision(wave, inst.src[0].reg, "the mode");
  set_mode_bits(wave, mask, wave.scalar(inst.src[0]) << inst.hardware.first);
  if (inst.has(kLiteral1) && wave.launch->architecture.has(kRegisterBanks))
    set_mode_bits(wave, kBankBits, inst.src[0].constant);
}

void set_banks(Wave& wave, const Inst& inst) { set_mode_bits(wave, kBankBits, banks_from(inst.imm)); }

void set_banks_op(Wave& wave, const Op* op, int count) {
  set_mode_bits(wave, kBankBits, banks_from(op->imm));
  RUN_NEXT_OP(wave, op, count);
}

// It is too common to end a block.
bool lower_set_banks(const Inst& inst, Lowering& lowering) {
  lowering.ops.push_back({.run = set_banks_op, .imm = u8(inst.imm)});
  return true;
}

template <int First>
void set_float_mode(Wave& wave, const Inst& inst) {
  set_mode_bits(wave, 15 << First, inst.imm << First);
}

void set_skipping(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[1], kAllLanes, "the mode");
  const int which = wave.scalar(inst.src[1]) & 31;
  if (bit(wave.undefined.scalar(inst.src[0]), which)) undefined_decision(wave, inst.src[0].reg, "the mode");
  wave.mode.skips_vectors = bit(wave.scalar(inst.src[0]), which);
}

// Register indexing: M0 holds the index in its low byte, and in bits 12 to 15 the operands it applies to.
void set_m0_bits(Wave& wave, u32 mask, u32 value, u32 undefined) {
  wave.s[kM0] = (wave.s[kM0] & ~mask) | (value & mask);
  wave.undefined.set_word(kM0, (wave.undefined.word(kM0) & ~mask) | (undefined & mask));
}

void set_index(Wave& wave, const Inst& inst) {
  set_m0_bits(wave, 0xff, wave.scalar(inst.src[0]), wave.undefined.scalar(inst.src[0]));
}

void set_index_mode(Wave& wave, const Inst& inst) { set_m0_bits(wave, 0xf000, inst.imm << 12, 0); }

template <bool On>
void set_indexing(Wave& wave, const Inst& inst) {
  if (On) {
    set_index(wave, inst);
    set_index_mode(wave, inst);
  }
  wave.mode.indexing = On;
}

void index_scalar(Wave& wave, Operand& operand, u32 index) {
  if (u64{operand.reg} + index + operand.count > wave.launch->architecture.scalar_registers)
    fault(*wave.launch, "out-of-bounds", {}, "the index %u leads past the last scalar register", index);
  operand.reg += index;
}

// With both indexed, M0 holds ten bits for each.
template <bool Source, bool Destination>
void move_relative(Wave& wave, const Inst& inst) {
  require_defined(wave, {kM0, 1}, kAllLanes, "a register index");
  Operand from = inst.src[0], to = inst.dst;
  const u32 m0 = wave.s[kM0];
  if (Source) index_scalar(wave, from, Destination ? bits(m0, 0, 10) : m0);
  if (Destination) index_scalar(wave, to, Source ? bits(m0, 16, 10) : m0);
  wave.set_scalar(to, wave.scalar(from), wave.undefined.scalar(from));
}

}  // namespace

void add_control(Meanings& table) {
  using enum Type;
  // These only change timing, or feed a profiler.
  for (const char* name :
       (const char*[]){"v_nop", "s_wakeup", "s_setprio", "s_icache_inv", "s_incperflevel", "s_decperflevel",
                       "s_ttracedata", "s_ttracedata_imm", "s_clause", "s_delay_alu", "s_wait_alu",
                       "s_set_inst_prefetch_distance", "v_pipeflush", "s_wait_xcnt", "s_setprio_inc_wg"})
    table.add(name, {nothing});
  table.add("s_nop", {nothing}, kIdles);
  table.add("s_endpgm", {end_program}, kLeaves);
  table.add("s_branch", {branch}, kBranches | kLeaves);
  table.add("s_cbranch_scc0", {branch_on<kScc, false>}, kBranches);
  table.add("s_cbranch_scc1", {branch_on<kScc, true>}, kBranches);
  table.add("s_cbranch_vccz", {branch_on<kVcc, false>}, kBranches);
  table.add("s_cbranch_vccnz", {branch_on<kVcc, true>}, kBranches);
  table.add("s_cbranch_execz", {branch_on<kExec, false>}, kBranches);
  table.add("s_cbranch_execnz", {branch_on<kExec, true>}, kBranches);
  table.add("s_code_end", {leave_code}, kLeaves);
  table.add("s_round_mode", {set_float_mode<0>});
  table.add("s_denorm_mode", {set_float_mode<4>});
  table.add("s_waitcnt", {nothing}, kWaitCounts);  // its block waits as it starts
  table.add("s_sleep", {doze});
  table.add("s_sleep_var", {doze, None, {I32}});
  table.add("s_sendmsg", {send_message}, kMessage);
  table.add("s_sendmsg_rtn_b32", {ask_message, I32}, kMessage);
  table.add("s_sendmsg_rtn_b64", {ask_message, I64}, kMessage);
  table.add("s_setvskip", {set_skipping, None, {I32, I32}});
  table.add("s_trap", {trap}, kLeaves);
  table.add("s_set_gpr_idx_off", {set_indexing<false>});
  table.add("s_set_gpr_idx_mode", {set_index_mode}, kIndexMode);
  table.add("s_set_gpr_idx_on", {set_indexing<true>, None, {I32}}, kIndexMode);
  table.add("s_set_gpr_idx_idx", {set_index, None, {I32}});
  table.add("s_getpc_b64", {save_pc, I64});
  table.add("s_setpc_b64", {jump, None, {I64}}, kLeaves);
  table.add("s_swappc_b64", {jump, I64, {I64}}, kLeaves);
  table.add("s_movrels_b32", {move_relative<true, false>, I32, {I32}});
  table.add("s_movrels_b64", {move_relative<true, false>, I64, {I64}});
  table.add("s_movreld_b32", {move_relative<false, true>, I32, {I32}});
  table.add("s_movreld_b64", {move_relative<false, true>, I64, {I64}});
  table.add("s_movrelsd_2_b32", {move_relative<true, true>, I32, {I32}});
  table.add("s_getreg_b32", {get_register, I32}, kHardwareRegister);
  table.add("s_setreg_b32", {set_register, None, {I32}}, kHardwareRegister);
  table.add("s_setreg_imm32_b32", {set_register, None, {I32}}, kHardwareRegister | kLiteral1);
  table.add("s_set_vgpr_msb", {.run = set_banks, .lower = lower_set_banks});
  table.add("s_get_shader_cycles_u64",
            {[](Wave& wave, const Inst& inst) { wave.set_scalar(inst.dst, read_clock(wave)); }, I64});
  table.add("s_add_pc_i64", {jump_by, None, {I64}}, kLeaves);
  table.add("s_call_b64", {call, I64}, kLeaves);
}
