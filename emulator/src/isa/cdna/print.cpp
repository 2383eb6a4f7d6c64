// Instructions as LLVM's disassembler writes them.
#include <stdarg.h>

#include "isa/cdna/decode.h"

namespace cdna {
namespace {

struct Printer : Words {
  const Inst& inst;
  const Architecture& architecture;
  char* text;
  int room;
  const Encoding encoding = inst.opcode->encoding;
  const char* separator = " ";

  [[gnu::format(printf, 2, 3)]] void put(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = min(vsnprintf(text, room, format, arguments), room - 1);
    va_end(arguments);
    text += length;
    room -= length;
  }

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
    const u32 literal = as<Sop2>().literal;
    const int code = operand.reg == kLiteral ? inline_code(operand) : operand.reg;
    if (code == kLiteral)
      return put("0x%x", is_short(operand.type) && !inst.has(kPacked) ? u16(literal) : literal);
    if (code != operand.reg && operand.type != Type::F64 && encoding != SOPK)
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
    const auto [id, first, width] = inst.hardware;
    next();
    for (const HardwareRegister& known : kHardwareRegisters)
      if (known.id == id) put("hwreg(HW_REG_%s", known.name);
    if (first || width != 32) put(", %u, %u", first, width);
    put(")");
  }

  void index_mode(u32 mode) {
    constexpr const char* names[] = {"SRC0", "SRC1", "SRC2", "DST"};
    next();
    if (mode > 15) return put("0x%x", mode);
    put("gpr_idx(");
    for (int i : Each{mode}) put("%s%s", i == lowest(mode) ? "" : ",", names[i]);
    put(")");
  }

  bool named(const char* prefix) const { return !strncmp(inst.opcode->name, prefix, strlen(prefix)); }

  void wait_counts() {
    const auto counts = as<Waitcnt>();
    const bool none = counts.vm() == 63 && counts.exp == 7 && counts.lgkm == 15;
    if (counts.vm() != 63 || none) put(" vmcnt(%u)", counts.vm());
    if (counts.exp != 7 || none) put(" expcnt(%u)", u32(counts.exp));
    if (counts.lgkm != 15 || none) put(" lgkmcnt(%u)", u32(counts.lgkm));
  }

  void program_control() {
    const u32 value = as<Sopp>().simm16;
    if (inst.has(kWaitCounts)) return wait_counts();
    if (inst.has(kIndexMode)) return index_mode(value);
    if (named("s_sendmsg")) return put(" sendmsg(MSG_INTERRUPT)");
    if (named("s_branch") || named("s_cbranch") || (named("s_endpgm") && value)) return put(" %u", value);
    constexpr const char* with_number[] = {"s_nop",  "s_sleep",        "s_setprio",
                                           "s_trap", "s_incperflevel", "s_decperflevel"};
    for (const char* name : with_number)
      if (named(name)) put(value <= 64 ? " %u" : " 0x%x", value);
  }

  void scalar_immediate() {
    if (named("s_setreg")) {
      hardware_register();
      return operand(inst.src[0]);
    }
    operand(inst.meaning->dst == Type::Mask ? inst.src[0] : inst.dst);
    if (named("s_getreg")) return hardware_register();
    put(named("s_call") ? ", %u" : ", 0x%x", u16(inst.imm));
  }

  void scalar() {
    if (inst.meaning->dst != Type::Mask) operand(inst.dst);
    operand(inst.src[0]);
    if (encoding != SOP1) operand(inst.src[1]);
    if (inst.has(kIndexMode)) index_mode(inst.imm);
  }

  void scalar_memory() {
    operand(inst.has(kStore) ? inst.src[kData] : inst.dst);
    if (!inst.has(kLoad | kStore)) return;
    operand(inst.src[kBase]);
    operand(inst.src[kOffset]);
    if (as<Smem>().imm)
      put("%s%s0x%x", inst.src[kOffset].count ? " offset:" : ", ", inst.imm < 0 ? "-" : "",
          max(inst.imm, -inst.imm));
    put_if(as<Smem>().glc, "glc");
  }

  void source(int index) {
    const Operand& source = inst.src[index];
    const Part& part = source.part[0];
    const bool plain = encoding == VOP3P, neg = part.neg && !(plain && !inst.has(kMixed));
    const bool spelled = neg && !part.abs && source.is_constant() && (source.reg <= 208 || source.reg >= 240);
    const bool sext = inst.form == Form::Sdwa && index < 2 && as<Sdwa>().sources[index].sext;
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
    const auto fields = as<Sdwa>();
    output_modifiers();
    if (encoding != VOPC && !inst.has(kSourceSelect))
      put(" dst_sel:%s dst_unused:UNUSED_%s", parts[fields.dst_sel], unused[fields.dst_unused]);
    put(" src0_sel:%s", parts[fields.sources[0].sel]);
    if (encoding != VOP1) put(" src1_sel:%s", parts[fields.sources[1].sel]);
  }

  void dpp() {
    constexpr const char* names[] = {"quad_perm",       "row_shl",   "row_shr",  "row_ror",  "row_newbcast",
                                     "wave_shl",        "wave_rol",  "wave_shr", "wave_ror", "row_mirror",
                                     "row_half_mirror", "row_bcast", "row_bcast"};
    const auto [kind, amount, rows, banks, reads_zero] = inst.dpp;
    put(" %s", names[kind]);
    if (kind == LanePattern::kQuads)
      quad(":[", amount, "]");
    else if (kind != LanePattern::kRowMirror && kind != LanePattern::kHalfRowMirror)
      put(":%u", amount);
    put(" row_mask:0x%x bank_mask:0x%x", rows, banks);
    put_if(reads_zero, "bound_ctrl:1");
  }

  void quad(const char* before, u32 lanes, const char* after) {
    put("%s%u,%u,%u,%u%s", before, bits(lanes, 0, 2), bits(lanes, 2, 2), bits(lanes, 4, 2), bits(lanes, 6, 2),
        after);
  }

  void packed_modifiers() {
    if (inst.has(kAccSource | kAccResult)) return;
    const auto fields = as<Vop3p>();
    list("op_sel", fields.op_sel, inst.sources);
    list("op_sel_hi", fields.op_sel_hi(), inst.sources, inst.has(kMixed) ? 0 : 7);
    if (inst.has(kMixed)) return;
    list("neg_lo", fields.neg, inst.sources);
    list("neg_hi", fields.neg_hi, inst.sources);
  }

  void vector() {
    constexpr const char* suffixes[] = {"_e32", "_e64", "_sdwa", "_dpp"};
    const bool literal_form = inst.has(kLiteral1 | kLiteral2),
               bare_name = inst.has(kOneForm) && !inst.has(kPacked);
    if (encoding <= VOPC && !bare_name && (inst.sources || inst.form != Form::Plain))
      put("%s", suffixes[int(inst.form)]);
    operand(inst.dst);
    operand(inst.sdst);
    for (int i = 0; i < inst.sources - inst.has(kAccumulates); ++i) {
      if (literal_form && i == (inst.has(kLiteral1) ? 1 : 2))
        put(", 0x%x", u32(as<Vop2>().literal));
      else
        source(i);
    }
    if (inst.form == Form::Sdwa) return sdwa();
    if (inst.form == Form::Dpp) return dpp();
    if (inst.has(kTruthTable) && inst.imm) put(inst.imm <= 10 ? " bitop3:%d" : " bitop3:0x%x", inst.imm);
    if (encoding == VOP3P) packed_modifiers();
    if (encoding == VOP3 && !inst.has(kCarries)) {
      const int count = inst.has(kByteResult) ? 3 : inst.sources;
      const u32 select = as<Vop3>().op_sel;
      list("op_sel", bits(select, 0, count) | bit(select, 3) << count, count + 1);
    }
    output_modifiers();
  }

  void matrix() {
    const auto fields = as<Mai>(inst.has(kScaled) ? 1 : 0);
    operand(inst.dst);
    for (const Operand& source : inst.src) operand(source);
    if (inst.has(kScaled)) {
      const auto scales = as<Vop3p>();
      list("op_sel", bits(scales.op_sel, 0, 2), 3);
      put(" op_sel_hi:[%d,%d,0]", bit(scales.op_sel_hi(), 0), bit(scales.op_sel_hi(), 1));
    }
    put_nonzero("cbsz", fields.cbsz);
    if (!inst.has(kScaled)) put_nonzero("abid", fields.abid);
    if (inst.matrix.a == Element::F64 && architecture.target != kGfx90a) return list("neg", fields.blgp, 3);
    put_nonzero("blgp", fields.blgp);
  }

  void swizzle() {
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

  void lds() {
    operand(inst.dst);
    for (const Operand& source : inst.src) operand(source);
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

  void cache_policy(const auto& fields) {
    put_if(fields.sc0, architecture.scoped_caches ? "sc0" : "glc");
    put_if(fields.nt, architecture.scoped_caches ? "nt" : "slc");
    put_if(fields.sc1, architecture.scoped_caches ? "sc1" : "scc");
  }

  void flat() {
    operand(inst.dst);
    operand(inst.src[kAddress], "off");
    operand(inst.src[kData]);
    if (encoding != FLAT) operand(inst.src[kBase], "off");
    put_nonzero("offset", inst.imm);
    cache_policy(as<Flat>());
  }

  void buffer() {
    const bool moves = inst.meaning->bytes;
    if (moves) {
      operand(inst.has(kStore) ? inst.src[kData] : inst.dst);
      operand(inst.src[kAddress], "off");
      operand(inst.src[kBase]);
      operand(inst.src[kOffset]);
      put_if(inst.memory.indexed, "idxen");
      put_if(inst.memory.offset_in_register, "offen");
      put_nonzero("offset", inst.imm);
    }
    if (moves || architecture.scoped_caches) cache_policy(as<Mubuf>());
    put_if(inst.has(kToLds), "lds");
  }
};

}  // namespace

void print(const Inst& inst, const Architecture& architecture, const u8* code, char* text, int capacity) {
  Printer printer{{code, inst.size}, inst, architecture, text, capacity};
  printer.put("%s", inst.opcode->name);
  switch (inst.opcode->encoding) {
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

}  // namespace cdna
