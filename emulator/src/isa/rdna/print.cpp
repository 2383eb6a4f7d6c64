// RDNA's instructions as LLVM's disassembler writes them, with its names for the halves of registers.
#include "isa/printer.h"
#include "isa/rdna/decode.h"

namespace rdna {
namespace {

struct Printer : BasePrinter {
  using BasePrinter::BasePrinter;
  const bool fourth = architecture.has(kRdna4Encodings);

  void delays() {
    constexpr const char* causes[16] = {"",
                                        "VALU_DEP_1",
                                        "VALU_DEP_2",
                                        "VALU_DEP_3",
                                        "VALU_DEP_4",
                                        "TRANS32_DEP_1",
                                        "TRANS32_DEP_2",
                                        "TRANS32_DEP_3",
                                        "FMA_ACCUM_CYCLE_1",
                                        "SALU_CYCLE_1",
                                        "SALU_CYCLE_2",
                                        "SALU_CYCLE_3"};
    constexpr const char* skips[16] = {"", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"};
    const struct {
      const char *name, *value;
    } parts[] = {{"instid0", causes[bits(inst.imm, 0, 4)]},
                 {"instskip", skips[bits(inst.imm, 4, 3)]},
                 {"instid1", causes[bits(inst.imm, 7, 4)]}};
    if (!bits(inst.imm, 0, 11)) put(" 0");
    for (const auto& [name, value] : parts) {
      if (value && !*value) continue;
      put("%s%s(%s)", separator, name, value ? value : "?");
      separator = " | ";
    }
  }

  void alu_counts() {
    const auto counts = as<Depctr>();
    const struct {
      const char* name;
      u32 value, most;
    } fields[] = {{"hold_cnt", counts.hold_cnt, 1}, {"sa_sdst", counts.sa_sdst, 1},
                  {"va_vdst", counts.va_vdst, 15},  {"va_sdst", counts.va_sdst, 7},
                  {"va_ssrc", counts.va_ssrc, 1},   {"va_vcc", counts.va_vcc, 1},
                  {"vm_vsrc", counts.vm_vsrc, 7}};
    if (counts.unused) return put(" 0x%x", u16(inst.imm));
    for (const auto& [name, value, most] : fields)
      if (value != most || u16(inst.imm) == 0xff9f) put(" depctr_%s(%u)", name, value);
  }

  void control() {
    if (named("s_delay_alu")) return delays();
    if (named("s_waitcnt_depctr") || named("s_wait_alu")) return alu_counts();
    if (named("s_waitcnt")) return wait_counts(as<Waitcnt>().vm, as<Waitcnt>().exp, as<Waitcnt>().lgkm, 63);
    if (named("s_wait_idle")) return;
    for (const char* name :
         (const char*[]){"s_wait_", "s_clause", "s_set_inst", "s_round_mode", "s_ttracedata_imm"})
      if (named(name)) return put(" 0x%x", u16(inst.imm));
    program_control();
  }

  void hint_and_scope(u32 hint, u32 scope) {
    enum { kSystem = 3, kLast = 3 };
    constexpr const char* scopes[] = {"", "SE", "DEV", "SYS"};
    constexpr const char* loads[] = {"", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", nullptr};
    constexpr const char* stores[] = {"", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"};
    constexpr const char* atomics[] = {"",           "RETURN", "NT",         "NT_RETURN",
                                       "CASCADE_RT", nullptr,  "CASCADE_NT", nullptr};
    const bool is_atomic = inst.meaning->atomic;
    const char* name = (is_atomic ? atomics : inst.has(kStore) ? stores : loads)[hint];
    if (!is_atomic && hint == kLast && scope == kSystem) name = "BYPASS";
    if (hint && name) put(" th:TH_%s_%s", is_atomic ? "ATOMIC" : inst.has(kStore) ? "STORE" : "LOAD", name);
    if (!name) put(" th:0x%x", hint);
    if (scope) put(" scope:SCOPE_%s", scopes[scope]);
  }

  void fourth_policy(const auto& fields) {
    put_if(inst.memory.scaled, "scale_offset");
    hint_and_scope(fields.th, fields.scope);
    put_if(fields.nv && architecture.has(kCdna5Opcodes), "nv");
  }

  template <class Third, class Fourth>
  void cache_policy() {
    if (fourth) return fourth_policy(as<Fourth>());
    const auto fields = as<Third>();
    put_if(fields.glc, "glc");
    if constexpr (requires { fields.slc; }) put_if(fields.slc, "slc");
    put_if(fields.dlc, "dlc");
  }

  void prefetch() {
    operand(inst.src[kBase]);
    next();
    put("%s0x%x", inst.imm < 0 ? "-" : "", max(inst.imm, -inst.imm));
    operand(inst.src[kOffset], "null");
    const u32 lines = as<Smem4>().sdata;
    put(lines <= 64 ? ", %u" : ", 0x%x", lines);
  }

  void scalar_memory() {
    if (inst.has(kPrefetch)) return prefetch();
    if (!inst.has(kLoad)) return;
    operand(inst.dst);
    operand(inst.src[kBase]);
    scalar_offset(fourth || inst.imm);
    cache_policy<Smem3, Smem4>();
  }

  void lds() {
    operand(inst.dst);
    operand(inst.src[kAddress]);
    operand(inst.src[inst.has(kCompares) ? kData2 : kData]);
    operand(inst.src[inst.has(kCompares) ? kData : kData2]);
    lds_offsets();
  }

  void flat() {
    if (inst.meaning->bytes) flat_operands();
    cache_policy<Flat3, Flat4>();
  }

  void buffer() {
    if (!inst.meaning->bytes) return;
    buffer_operands();
    cache_policy<Buffer3, Buffer4>();
  }

  void tensor() {
    for (const Operand& group : inst.src) operand(group);
    fourth_policy(as<Tensor>());
  }

  void suffix() {
    const bool is_long = inst.form == Form::E64 || encoding >= VOP3;
    if (inst.dpp.kind) return put(is_long ? "_e64_dpp" : encoding == VOPC ? "" : "_dpp");
    const bool has_two_forms = encoding <= VOPC && inst.sources && !inst.has(kOneForm) &&
                               !named("v_dot2acc") && !named("v_cvt_pk_f16");
    if (has_two_forms) put(is_long ? "_e64" : "_e32");
  }

  void byte_choice() {
    if (inst.form == Form::E64 && is_short(inst.dst.type)) list("op_sel", bit(as<Vop3>().op_sel, 3) << 1, 2);
    if (inst.has(kByteResult) && is_short(inst.src[0].type)) list("op_sel", as<Vop3>().op_sel & 3, 3);
    put_nonzero("byte_sel", (inst.has(kByteSource) ? inst.src[0] : inst.dst).part[0].shift / 8);
  }

  void vector() {
    suffix();
    vector_operands();
    truth_table();
    if (encoding == VOP3P)
      packed_modifiers();
    else if (inst.has(kLaneChoices))
      list("op_sel", as<Vop3>().op_sel, 2);
    else if (inst.has(kByteSource | kByteResult))
      byte_choice();
    else if (encoding == VOPC && inst.form == Form::E64 && (inst.dpp.kind || named("v_cmpx")))
      list("op_sel", as<Vop3>().op_sel, 2);
    else if ((encoding == VOP3 || inst.form == Form::E64) && !inst.has(kCarries) && !named("v_cndmask"))
      op_sel();
    output_modifiers();
    if (inst.dpp.kind) dpp();
  }

  void formats_and_hints() {
    constexpr const char *formats[] = {"", "BF8", "FP6", "BF6", "FP4"},
                         *scale_formats[] = {"", "E5M3", "E4M3"};
    const auto first = as<Vop3p>(), product = as<Vop3p>(inst.has(kScaled) ? 2 : 0);
    const u32 chosen[] = {u32(product.op_sel), product.op_sel_hi()};
    for (int i = 0; inst.has(kAnyFormat) && i < 2; ++i)
      if (chosen[i]) put(" matrix_%c_fmt:MATRIX_FMT_%s", "ab"[i], formats[chosen[i]]);
    for (int i : Each{inst.matrix.upper_scales}) put(" matrix_%c_scale:MATRIX_SCALE_ROW1", "ab"[i]);
    for (int i = 0; i < 2; ++i)
      if (const int format = int(inst.matrix.scale_formats[i]))
        put(" matrix_%c_scale_fmt:MATRIX_SCALE_FMT_%s", "ab"[i], scale_formats[format]);
    if ((inst.has(kAnyFormat) || inst.meaning->shape.blocks > 1) && !inst.has(kScaled)) return;
    put_if(bit(first.op_sel, 2), "matrix_a_reuse");
    put_if(first.op_sel_hi2, "matrix_b_reuse");
  }

  void matrix() {
    const auto fields = as<Vop3p>(inst.has(kScaled) ? 2 : 0);
    operand(inst.dst);
    for (const Operand& source : inst.src) operand(source);
    if (architecture.has(kCdna5Opcodes))
      formats_and_hints();
    else if (inst.has(kSparse))
      put_nonzero("index_key", fields.op_sel);
    else
      list("op_sel", fields.op_sel, 3);
    if (inst.matrix.repeated && is_short(inst.dst.type)) list("op_sel_hi", fields.op_sel_hi(), 3, 7);
    list("neg_lo", fields.neg, 3);
    list("neg_hi", fields.neg_hi, 3);
    put_if(fields.clamp, "clamp");
  }

  // In the short form, a select takes VCC without saying so.
  void dual(const u8* code) {
    for (int which = 0; which < 2; ++which) {
      Inst one = inst.operation(which);
      if (one.src[2].type == Type::Mask && words[0] >> 26 == 0b110010) --one.sources;
      if (which) put(" :: %s", one.opcode->name);
      Printer printer(one, architecture, code, text, room);
      printer.vector_operands();
      printer.truth_table();
      text = printer.text;
      room = printer.room;
    }
  }
};

}  // namespace

void print(const Inst& inst, const Architecture& architecture, const u8* code, char* text, int capacity) {
  Printer printer(inst, architecture, code, text, capacity);
  printer.put("%s", inst.opcode->name);
  switch (inst.opcode->encoding) {
    case SOPP:
      return printer.control();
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
    case VIMAGE:
      return printer.tensor();
    case VOPD:
      return printer.dual(code);
    default:
      return inst.has(kMatrix) ? printer.matrix() : printer.vector();
  }
}

}  // namespace rdna
