#include "isa/printer.h"

#include <stdarg.h>

void BasePrinter::put(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = min(vsnprintf(text, room, format, arguments), room - 1);
  va_end(arguments);
  text += length;
  room -= length;
}

void BasePrinter::put_if(bool condition, const char* word) {
  if (condition) put(" %s", word);
}

void BasePrinter::put_nonzero(const char* name, int value) {
  if (value) put(" %s:%d", name, value);
}

void BasePrinter::next() {
  put("%s", separator);
  separator = ", ";
}

// What LLVM takes an operand's literal for.
Type BasePrinter::literal_type(const Operand& operand) const {
  if (inst.has(kMixed)) return inst.has(kMixedBf16) ? Type::BF16 : Type::F16;
  if (inst.has(kPacked) && is_short(operand.type) && is_float(operand.type))
    return operand.type == Type::BF16 ? Type::BF16x2 : Type::F16x2;
  if (!is_short(operand.type)) return operand.type;
  if (named("v_cvt_pk_f16_")) return Type::I32;
  if (inst.has(kSourceSelect)) return architecture.has(kRdna) ? Type::F16 : Type::I32;
  return encoding == SOP1 ? Type::I32 : encoding == SOPC ? Type::I16 : operand.type;
}

// The inline constant that has the same value as the operand's literal, or kLiteral.
int BasePrinter::inline_code(const Operand& operand) const {
  const Type type = literal_type(operand);
  const bool half = is_short(type) && is_float(type);
  // LLVM takes these for literals, whatever their values.
  if (architecture.has(kRdna) && inst.has(kAccumulates) && inst.has(kPacked) && i32(operand.constant) > 64)
    return kLiteral;
  const u64 value = operand.constant & ones(half ? 16 : type == Type::F64 ? 64 : 32);
  const i64 integer = half ? i16(value) : operand.count > 1 && type != Type::F32x2 ? i64(value) : i32(value);
  if (integer >= -16 && integer <= 64) return integer < 0 ? 192 - integer : 128 + integer;
  for (int code = 240; code <= 248; ++code)
    if (inline_float(code, type) == value) return code;
  return kLiteral;
}

// LLVM marks one that could be taken for a literal of 32 bits.
void BasePrinter::long_literal(const Operand& operand) {
  const bool is_short = !(operand.constant >> 32);
  put(is_short ? "lit64(0x%llx)" : "0x%llx", (unsigned long long)operand.constant);
}

void BasePrinter::constant(const Operand& operand) {
  constexpr const char* floats[] = {"0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0"};
  constexpr const char* apertures[] = {"shared_base", "shared_limit", "private_base", "private_limit"};
  const int code = operand.reg == kLiteral ? inline_code(operand) : operand.reg;
  if (code == kNull || code == kDiscard) return put("null");
  if (code == kLongLiteral) return long_literal(operand);
  if (code == kScratchBaseLow || code == kScratchBaseHigh)
    return put("src_flat_scratch_base_%s", code % 2 ? "hi" : "lo");
  const bool whole = inst.has(kPacked) || !is_short(literal_type(operand));
  if (code == kLiteral) return put("0x%x", is_short(operand.type) && !whole ? u16(literal()) : literal());
  if (code != operand.reg && operand.type != Type::F64 && encoding != SOPK &&
      !(named("v_cvt_pk_") && inst.sources == 1 && operand.type == Type::F16x2))
    return put("lit(0x%x)", literal());
  if (code <= 208) return put("%d", code <= 192 ? code - 128 : 192 - code);
  if (code < 240) return put("src_%s", apertures[code - kSharedBase]);
  if (code < 248) return put("%s", floats[code - 240]);
  put(operand.count > 1 && operand.type != Type::F32x2 ? "0.15915494309189532" : "0.15915494");
}

void BasePrinter::bare(const Operand& operand) {
  const int reg = operand.reg;
  const bool is_trap = reg >= kTrapTemporary && reg < kM0;
  const char* const file = reg >= kAgpr ? "a" : reg >= kVgpr ? "v" : is_trap ? "ttmp" : "s";
  const int number = is_trap ? reg - kTrapTemporary : reg % 256;
  if (operand.is_constant())
    constant(operand);
  else if (reg == kScc)
    put("src_scc");
  else if (reg == kM0)
    put("m0");
  else if (reg >= int(architecture.scalar_registers) && reg < kFirstConstant && !is_trap)
    put("%s%s",
        reg >= kExec  ? "exec"
        : reg >= kVcc ? "vcc"
                      : "flat_scratch",
        operand.count > 1 ? ""
        : reg % 2         ? "_hi"
                          : "_lo");
  else if (operand.count == 1)
    put("%s%d", file, number);
  else
    put("%s[%d:%d]", file, number, number + operand.count - 1);
  const bool is_half = is_short(operand.type) && !inst.has(kPacked | kMixed | kMatrix) && !named("v_ashr_pk");
  if (architecture.has(kRdna) && operand.is_vector() && is_half) put(operand.part[0].shift ? ".h" : ".l");
}

void BasePrinter::operand(const Operand& operand, const char* if_absent) {
  if (!operand.count && !if_absent) return;
  next();
  operand.count ? bare(operand) : put("%s", if_absent);
}

void BasePrinter::list(const char* name, u32 values, int count, u32 usual) {
  if (((values ^ usual) & ones(count)) == 0) return;
  put(" %s:[", name);
  for (int i = 0; i < count; ++i) put(i ? ",%d" : "%d", bit(values, i));
  put("]");
}

void BasePrinter::hardware_register() {
  const auto [id, first, width] = inst.hardware;
  next();
  for (const HardwareRegister& known : kHardwareRegisters)
    if (known.id == id && architecture.has(known.needs)) put("hwreg(HW_REG_%s", known.name);
  if (first || width != 32) put(", %u, %u", first, width);
  put(")");
}

void BasePrinter::index_mode(u32 mode) {
  constexpr const char* names[] = {"SRC0", "SRC1", "SRC2", "DST"};
  next();
  if (mode > 15) return put("0x%x", mode);
  put("gpr_idx(");
  for (int i : Each{mode}) put("%s%s", i == lowest(mode) ? "" : ",", names[i]);
  put(")");
}

void BasePrinter::message() {
  next();
  put("sendmsg(MSG_%s)", message_name(inst.imm, architecture));
}

void BasePrinter::wait_counts(u32 vm, u32 exp, u32 lgkm, u32 most_lgkm) {
  const bool none = vm == 63 && exp == 7 && lgkm == most_lgkm;
  if (vm != 63 || none) put(" vmcnt(%u)", vm);
  if (exp != 7 || none) put(" expcnt(%u)", exp);
  if (lgkm != most_lgkm || none) put(" lgkmcnt(%u)", lgkm);
}

void BasePrinter::program_control() {
  const u32 value = as<Sopp>().simm16;
  if (inst.has(kIndexMode)) return index_mode(value);
  if (inst.has(kMessage)) return message();
  if (inst.has(kBranches) || (named("s_endpgm") && value)) return put(" %u", value);
  constexpr const char* with_number[] = {
      "s_nop",     "s_sleep",       "s_setprio",      "s_trap",          "s_incperflevel", "s_decperflevel",
      "s_sethalt", "s_denorm_mode", "s_barrier_wait", "s_monitor_sleep", "s_set_vgpr_msb"};
  for (const char* name : with_number)
    if (named(name)) put(value <= 64 ? " %u" : " 0x%x", value);
}

void BasePrinter::scalar_immediate() {
  if (named("s_setreg")) {
    hardware_register();
    return operand(inst.src[0]);
  }
  operand(inst.meaning->dst == Type::Mask ? inst.src[0] : inst.dst, "null");
  if (named("s_getreg")) return hardware_register();
  put(named("s_call") ? ", %u" : ", 0x%x", u16(inst.imm));
}

void BasePrinter::scalar() {
  if (inst.has(kUniform)) return vector_operands();
  if (inst.meaning->dst != Type::Mask) operand(inst.dst);
  operand(inst.src[0]);
  if (encoding != SOP1) operand(inst.src[1]);
  if (inst.has(kIndexMode)) index_mode(inst.imm);
  if (inst.has(kMessage)) message();
}

void BasePrinter::scalar_offset(bool has_immediate) {
  operand(inst.src[kOffset], has_immediate ? nullptr : "null");
  if (has_immediate)
    put("%s%s0x%x", inst.src[kOffset].count ? " offset:" : ", ", inst.imm < 0 ? "-" : "",
        max(inst.imm, -inst.imm));
}

void BasePrinter::source(int index, bool extends_sign) {
  const Operand& source = inst.src[index];
  const Part& part = source.part[0];
  // Most packed opcodes list their modifiers at the end.
  const bool listed = encoding == VOP3P && !inst.has(kMixed), neg = part.neg && !listed,
             abs = part.abs && !listed;
  const bool is_number = source.is_constant() && (source.reg <= 208 || source.reg >= 240);
  const bool spelled = neg && !abs && is_number;
  next();
  put("%s%s", extends_sign ? "sext(" : spelled ? "neg(" : neg ? "-" : "", abs ? "|" : "");
  bare(source);
  put("%s%s", abs ? "|" : "", extends_sign || spelled ? ")" : "");
}

void BasePrinter::vector_operands() {
  operand(inst.dst);
  if (inst.sdst.reg != kScc && !(architecture.has(kRdna) && named("v_cmpx"))) operand(inst.sdst);
  for (int i = 0; i < inst.sources - inst.has(kAccumulates); ++i) {
    if (inst.has(kLiteral1 | kLiteral2) && i == (inst.has(kLiteral1) ? 1 : 2))
      inst.src[i].count > 1 ? operand(inst.src[i]) : put(", 0x%x", literal());
    else
      source(i, inst.form == Form::Sdwa && i < 2 && bit(words[1], 19 + 8 * i));
  }
}

void BasePrinter::truth_table() {
  if (inst.has(kTruthTable) && inst.imm) put(inst.imm <= 10 ? " bitop3:%d" : " bitop3:0x%x", inst.imm);
}

void BasePrinter::op_sel() {
  if (inst.has(kConvertsMany)) return put_nonzero("scale_sel", inst.imm);
  const int count = inst.has(kByteResult) ? 3 : inst.sources;
  const u32 select = as<Vop3>().op_sel;
  list("op_sel", bits(select, 0, count) | bit(select, 3) << count, count + 1);
}

void BasePrinter::packed_modifiers() {
  if (inst.has(kAccSource | kAccResult)) return;
  const auto fields = as<Vop3p>();
  list("op_sel", fields.op_sel, inst.sources);
  list("op_sel_hi", fields.op_sel_hi(), inst.sources, inst.has(kMixed) ? 0 : 7);
  if (inst.has(kMixed)) return;
  list("neg_lo", fields.neg, inst.sources);
  list("neg_hi", fields.neg_hi, inst.sources);
}

void BasePrinter::output_modifiers() {
  constexpr const char* omods[] = {"", "mul:2", "mul:4", "div:2"};
  put_if(encoding == VOP3P ? as<Vop3p>().clamp : inst.clamp, "clamp");
  put_if(inst.omod, omods[inst.omod]);
}

void BasePrinter::quad(const char* before, u32 lanes, const char* after) {
  put("%s%u,%u,%u,%u%s", before, bits(lanes, 0, 2), bits(lanes, 2, 2), bits(lanes, 4, 2), bits(lanes, 6, 2),
      after);
}

void BasePrinter::dpp() {
  constexpr const char* names[] = {"",          "quad_perm",    "row_shl",    "row_shr",
                                   "row_ror",   "row_newbcast", "wave_shl",   "wave_rol",
                                   "wave_shr",  "wave_ror",     "row_mirror", "row_half_mirror",
                                   "row_bcast", "row_bcast",    "row_xmask",  "dpp8"};
  const LanePattern& pattern = inst.dpp;
  put(" %s",
      pattern.kind == LanePattern::kRowShare && architecture.has(kRdna) ? "row_share" : names[pattern.kind]);
  if (pattern.kind == LanePattern::kEights) {
    for (int i = 0; i < 8; ++i) put(i ? ",%u" : ":[%u", bits(pattern.amount, 3 * i, 3));
    put("]");
  } else {
    if (pattern.kind == LanePattern::kQuads)
      quad(":[", pattern.amount, "]");
    else if (pattern.kind != LanePattern::kRowMirror && pattern.kind != LanePattern::kHalfRowMirror)
      put(":%u", pattern.amount);
    put(" row_mask:0x%x bank_mask:0x%x", pattern.rows, pattern.banks);
    put_if(pattern.reads_zero, "bound_ctrl:1");
  }
  put_if(pattern.reads_inactive, "fi:1");
}

void BasePrinter::swizzle() {
  const u32 keep = bits(inst.imm, 0, 5), set = bits(inst.imm, 5, 5), flip = bits(inst.imm, 10, 5);
  const u32 group = 32 - keep;
  put(" offset:");
  if (inst.imm >= 0xe000) return put("swizzle(FFT,%u)", keep);
  if (inst.imm >= 0xc000) return put("swizzle(ROTATE,%d,%u)", bit(flip, 0), set);
  if (inst.imm >> 8 == 0x80) return quad("swizzle(QUAD_PERM,", inst.imm, ")");
  if (inst.imm >= 0x8000) return put("%d", inst.imm);
  if (keep == 31 && !set && __builtin_popcount(flip) == 1) return put("swizzle(SWAP,%u)", flip);
  if (keep == 31 && !set && flip && !(flip & (flip + 1))) return put("swizzle(REVERSE,%u)", flip + 1);
  if (group > 1 && !(group & (group - 1)) && set < group && !flip)
    return put("swizzle(BROADCAST,%u,%u)", group, set);
  put("swizzle(BITMASK_PERM,\"");
  for (int i = 4; i >= 0; --i) put("%c", (bit(keep & ~set, i) ? "pi" : "01")[bit(set ^ flip, i)]);
  put("\")");
}

void BasePrinter::lds_offsets() {
  if (inst.has(kPair)) {
    put_nonzero("offset0", inst.memory.first);
    put_nonzero("offset1", inst.memory.second);
  } else if (named("ds_swizzle") && inst.imm) {
    swizzle();
  } else {
    put_nonzero("offset", inst.imm);
  }
  put_if(inst.has(kGlobalSync), "gds");
}

void BasePrinter::flat_operands() {
  operand(inst.has(kLoad) && inst.has(kDirect) ? inst.src[kLdsAddress] : inst.dst);
  if (!inst.has(kAddsLane)) operand(inst.src[kAddress], "off");
  operand(inst.src[inst.has(kStore) && inst.has(kDirect) ? kLdsAddress : kData]);
  operand(inst.src[kBase], encoding == FLAT ? nullptr : "off");
  put_nonzero("offset", inst.imm);
}

void BasePrinter::buffer_operands() {
  operand(inst.has(kStore) ? inst.src[kData] : inst.dst);
  operand(inst.src[kAddress], "off");
  operand(inst.src[kBase]);
  operand(inst.src[kOffset]);
  put_if(inst.memory.indexed, "idxen");
  put_if(inst.memory.offset_in_register, "offen");
  put_nonzero("offset", inst.imm);
}
