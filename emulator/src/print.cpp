// Instructions as LLVM's disassembler writes them.
#include <stdarg.h>

#include "machine.h"

namespace {

struct Printer {
  const Inst& inst;
  Target target;
  char* text;
  int room;
  const Op& op = *inst.op;
  const char* separator = " ";

  [[gnu::format(printf, 2, 3)]] void put(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = min(vsnprintf(text, room, format, arguments), room - 1);
    va_end(arguments);
    text += length;
    room -= length;
  }

  u32 field(int first, int count) const { return bits(inst.word, first, count); }
  bool flag(int index) const { return bit(inst.word, index); }

  void put_if(bool condition, const char* word) {
    if (condition) put(" %s", word);
  }

  void put_nonzero(const char* name, int value) {
    if (value) put(" %s:%d", name, value);
  }

  void next() {
    put("%s", separator);
    separator = ", ";
  }

  // The inline constant that has the same value as the operand's literal, or kLiteral.
  int inline_code(const Operand& operand) const {
    const Type type = inst.has(kPacked) ? Type::F16x2 : operand.type;
    const bool half = is_short(type) && is_float(type);
    const u64 value = operand.constant & ones(half ? 16 : type == Type::F64 ? 64 : 32);
    const i64 integer = half ? i16(value) : operand.count > 1 ? i64(value) : i32(value);
    if (integer >= -16 && integer <= 64) return integer < 0 ? 192 - integer : 128 + integer;
    for (int code = 240; code <= 248; ++code)
      if (inline_float(code, type) == value) return code;
    return kLiteral;
  }

  void constant(const Operand& operand) {
    constexpr const char* floats[] = {"0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0"};
    constexpr const char* apertures[] = {"shared_base", "shared_limit", "private_base", "private_limit"};
    const u32 literal = inst.word >> 32;
    const int code = operand.reg == kLiteral ? inline_code(operand) : operand.reg;
    if (code == kLiteral)
      return put("0x%x", is_short(operand.type) && !inst.has(kPacked) ? u16(literal) : literal);
    if (code != operand.reg && operand.type != Type::F64 && op.encoding != SOPK)
      return put("lit(0x%x)", literal);
    if (code <= 208) return put("%d", code <= 192 ? code - 128 : 192 - code);
    if (code < 240) return put("src_%s", apertures[code - kSharedBase]);
    if (code < 248) return put("%s", floats[code - 240]);
    put(operand.count > 1 && operand.type != Type::F32x2 ? "0.15915494309189532" : "0.15915494");
  }

  void bare(const Operand& operand) {
    const int reg = operand.reg;
    const char* half = operand.count > 1 ? "" : reg % 2 ? "_hi" : "_lo";
    const char file = reg >= kAgpr ? 'a' : reg >= kVgpr ? 'v' : 's';
    if (operand.is_constant())
      constant(operand);
    else if (reg == kScc)
      put("src_scc");
    else if (reg == kM0)
      put("m0");
    else if (reg >= 102 && reg < kFirstConstant)
      put("%s%s", reg >= kExec ? "exec" : reg >= kVcc ? "vcc" : "flat_scratch", half);
    else if (operand.count == 1)
      put("%c%d", file, reg % 256);
    else
      put("%c[%d:%d]", file, reg % 256, reg % 256 + operand.count - 1);
  }

  void operand(const Operand& operand, const char* if_absent = nullptr) {
    if (!operand.count && !if_absent) return;
    next();
    operand.count ? bare(operand) : put("%s", if_absent);
  }

  void hardware_register() {
    const u32 first = field(6, 5), width = field(11, 5) + 1;
    next();
    put("hwreg(HW_REG_MODE");
    first || width != 32 ? put(", %u, %u)", first, width) : put(")");
  }

  void index_mode(u32 mode) {
    constexpr const char* names[] = {"SRC0", "SRC1", "SRC2", "DST"};
    next();
    if (mode > 15) return put("0x%x", mode);
    put("gpr_idx(");
    for (int i : Each{mode}) put("%s%s", i == lowest(mode) ? "" : ",", names[i]);
    put(")");
  }

  bool named(const char* prefix) const { return !strncmp(op.name, prefix, strlen(prefix)); }

  void program_control() {
    const u32 value = field(0, 16);
    if (named("s_waitcnt")) {
      const u32 vm = field(0, 4) | field(14, 2) << 4, exp = field(4, 3), lgkm = field(8, 4);
      const bool none = vm == 63 && exp == 7 && lgkm == 15;
      if (vm != 63 || none) put(" vmcnt(%u)", vm);
      if (exp != 7 || none) put(" expcnt(%u)", exp);
      if (lgkm != 15 || none) put(" lgkmcnt(%u)", lgkm);
    } else if (named("s_set_gpr_idx_mode")) {
      index_mode(value);
    } else if (named("s_branch") || named("s_cbranch") || (named("s_endpgm") && value)) {
      put(" %u", value);
    } else if (named("s_nop") || named("s_sleep") || named("s_setprio") || named("s_trap")) {
      put(value <= 64 ? " %u" : " 0x%x", value);
    }
  }

  void scalar_immediate() {
    if (named("s_setreg")) return hardware_register(), operand(inst.src[0]);
    operand(op.dst == Type::Mask ? inst.src[0] : inst.dst);
    if (named("s_getreg")) return hardware_register();
    put(named("s_call") ? ", %u" : ", 0x%x", field(0, 16));
  }

  void scalar() {
    if (op.dst != Type::Mask) operand(inst.dst);
    operand(inst.src[0]);
    if (op.encoding != SOP1) operand(inst.src[1]);
    if (named("s_set_gpr_idx_on")) index_mode(field(8, 8));
  }

  void scalar_memory() {
    operand(inst.dst);
    if (!inst.has(kLoad)) return;
    operand(inst.src[kBase]);
    operand(inst.src[kOffset]);
    if (flag(17))
      put("%s%s0x%x", inst.src[kOffset].count ? " offset:" : ", ", inst.imm < 0 ? "-" : "",
          max(inst.imm, -inst.imm));
    put_if(flag(16), "glc");
  }

  void source(const Operand& source) {
    const Field& part = source.field[0];
    const bool plain = op.encoding == VOP3P, neg = part.neg && !(plain && !inst.has(kMixed));
    const bool spelled = neg && !part.abs && source.is_constant() && (source.reg <= 208 || source.reg >= 240);
    const bool sext =
        inst.form == Form::Sdwa && source.type != Type::Mask && flag(&source == inst.src ? 51 : 59);
    next();
    put("%s%s", sext ? "sext(" : spelled ? "neg(" : neg ? "-" : "", part.abs ? "|" : "");
    bare(source);
    put("%s%s", part.abs ? "|" : "", sext || spelled ? ")" : "");
  }

  void list(const char* name, u32 values, int count, u32 usual = 0) {
    if (((values ^ usual) & ones(count)) == 0) return;
    put(" %s:[", name);
    for (int i = 0; i < count; ++i) put(i ? ",%d" : "%d", bit(values, i));
    put("]");
  }

  void output_modifiers() {
    constexpr const char* omods[] = {"", "mul:2", "mul:4", "div:2"};
    put_if(inst.clamp, "clamp");
    put_if(inst.omod, omods[inst.omod]);
  }

  void sdwa() {
    constexpr const char* parts[] = {"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"};
    constexpr const char* unused[] = {"PAD", "SEXT", "PRESERVE"};
    output_modifiers();
    if (op.encoding != VOPC && !inst.has(kSourceSelect))
      put(" dst_sel:%s dst_unused:UNUSED_%s", parts[field(40, 3)], unused[field(43, 2)]);
    put(" src0_sel:%s", parts[field(48, 3)]);
    if (op.encoding != VOP1) put(" src1_sel:%s", parts[field(56, 3)]);
  }

  void dpp() {
    constexpr const char* rows[] = {"row_shl", "row_shr", "row_ror", "", "", "row_newbcast"};
    constexpr const char* waves[] = {"wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1"};
    constexpr const char* others[] = {"row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"};
    const u32 group = field(44, 5), amount = field(40, 4);
    if (group < 0x10)
      put(" quad_perm:[%u,%u,%u,%u]", field(40, 2), field(42, 2), field(44, 2), field(46, 2));
    else if (group == 0x13)
      put(" %s", waves[amount / 4]);
    else if (group == 0x14)
      put(" %s", others[amount]);
    else
      put(" %s:%u", rows[group - 0x10], amount);
    put(" row_mask:0x%x bank_mask:0x%x", field(60, 4), field(56, 4));
    put_if(flag(51), "bound_ctrl:1");
  }

  void packed_modifiers() {
    const int count = inst.sources;
    if (inst.has(kAccSource | kAccResult)) return;
    list("op_sel", field(11, 3), count);
    list("op_sel_hi", field(59, 2) | flag(14) << 2, count, inst.has(kMixed) ? 0 : 7);
    if (!inst.has(kMixed)) list("neg_lo", field(61, 3), count), list("neg_hi", field(8, 3), count);
  }

  void vector() {
    constexpr const char* suffixes[] = {"_e32", "_e64", "_sdwa", "_dpp"};
    const bool literal_form = inst.has(kLiteral1 | kLiteral2),
               bare_name = inst.has(kOneForm) && !inst.has(kPacked);
    if (op.encoding <= VOPC && !bare_name && (inst.sources || inst.form != Form::Plain))
      put("%s", suffixes[int(inst.form)]);
    operand(inst.dst);
    operand(inst.sdst);
    for (int i = 0; i < inst.sources - inst.has(kAccumulates); ++i) {
      if (literal_form && i == (inst.has(kLiteral1) ? 1 : 2))
        put(", 0x%x", field(32, 32));
      else
        source(inst.src[i]);
    }
    if (inst.form == Form::Sdwa) return sdwa();
    if (inst.form == Form::Dpp) return dpp();
    if (inst.has(kTruthTable) && inst.imm) put(inst.imm <= 10 ? " bitop3:%d" : " bitop3:0x%x", inst.imm);
    if (op.encoding == VOP3P) packed_modifiers();
    if (op.encoding == VOP3 && !inst.has(kCarries)) {
      const int count = inst.has(kByteResult) ? 3 : inst.sources;
      list("op_sel", field(11, count) | flag(14) << count, count + 1);
    }
    output_modifiers();
  }

  void matrix() {
    operand(inst.dst);
    for (int i = 0; i < 3; ++i) operand(inst.src[i]);
    put_nonzero("cbsz", field(8, 3));
    put_nonzero("abid", field(11, 4));
    op.shape.a == Element::F64&& target != kGfx90a ? list("neg", field(61, 3), 3)
                                                   : put_nonzero("blgp", field(61, 3));
  }

  void swizzle() {
    const u32 keep = field(0, 5), set = field(5, 5), flip = field(10, 5), group = 32 - keep;
    put(" offset:");
    if (inst.imm >= 0xe000) return put("swizzle(FFT,%u)", keep);
    if (inst.imm >= 0xc000) return put("swizzle(ROTATE,%d,%u)", flag(10), set);
    if (inst.imm >> 8 == 0x80)
      return put("swizzle(QUAD_PERM,%u,%u,%u,%u)", field(0, 2), field(2, 2), field(4, 2), field(6, 2));
    if (inst.imm >= 0x8000) return put("%d", inst.imm);
    if (keep == 31 && !set && __builtin_popcount(flip) == 1) return put("swizzle(SWAP,%u)", flip);
    if (keep == 31 && !set && flip && !(flip & (flip + 1))) return put("swizzle(REVERSE,%u)", flip + 1);
    if (group > 1 && !(group & (group - 1)) && set < group && !flip)
      return put("swizzle(BROADCAST,%u,%u)", group, set);
    put("swizzle(BITMASK_PERM,\"");
    for (int i = 4; i >= 0; --i) put("%c", (bit(keep & ~set, i) ? "pi" : "01")[bit(set ^ flip, i)]);
    put("\")");
  }

  void lds() {
    operand(inst.dst);
    for (int i = 0; i < 3; ++i) operand(inst.src[i]);
    if (inst.has(kPair)) return put_nonzero("offset0", field(0, 8)), put_nonzero("offset1", field(8, 8));
    named("ds_swizzle") && inst.imm ? swizzle() : put_nonzero("offset", inst.imm);
  }

  void cache_policy(int glc, int slc, int scc) {
    put_if(flag(glc), target == kGfx90a ? "glc" : "sc0");
    put_if(flag(slc), target == kGfx90a ? "slc" : "nt");
    put_if(flag(scc), target == kGfx90a ? "scc" : "sc1");
  }

  void flat() {
    operand(inst.dst);
    operand(inst.src[kAddress], "off");
    operand(inst.src[kData]);
    if (op.encoding != FLAT) operand(inst.src[kBase], "off");
    put_nonzero("offset", inst.imm);
    cache_policy(16, 17, 25);
  }

  void buffer() {
    if (op.bytes) {
      operand(inst.has(kStore) ? inst.src[kData] : inst.dst);
      operand(inst.src[kAddress], "off");
      operand(inst.src[kBase]);
      operand(inst.src[kOffset]);
      put_if(flag(13), "idxen");
      put_if(flag(12), "offen");
      put_nonzero("offset", inst.imm);
    }
    if (op.bytes || target != kGfx90a) cache_policy(14, 17, 15);
    put_if(op.bytes && flag(16), "lds");
  }
};

}  // namespace

void print(const Inst& inst, Target target, char* text, int capacity) {
  Printer printer{inst, target, text, capacity};
  printer.put("%s", inst.op->name);
  switch (inst.op->encoding) {
    case SOPP:
      return printer.program_control();
    case SOPK:
      return printer.scalar_immediate();
    case SOP1:
    case SOP2:
    case SOPC:
      return printer.scalar();
    case SMEM:
      return printer.scalar_memory();
    case DS:
      return printer.lds();
    case FLAT:
    case GLOBAL:
    case SCRATCH:
      return printer.flat();
    case MUBUF:
      return printer.buffer();
    default:
      return inst.has(kMatrix) ? printer.matrix() : printer.vector();
  }
}
