// CDNA's instructions as LLVM's disassembler writes them.
#include "isa/cdna/decode.h"
#include "isa/printer.h"

namespace cdna {
namespace {

struct Printer : BasePrinter {
  using BasePrinter::BasePrinter;

  void control() {
    const auto counts = as<Waitcnt>();
    inst.has(kWaitCounts) ? wait_counts(counts.vm(), counts.exp, counts.lgkm, 15) : program_control();
  }

  void scalar_memory() {
    operand(inst.has(kStore) ? inst.src[kData] : inst.dst);
    if (!inst.has(kLoad | kStore)) return;
    operand(inst.src[kBase]);
    scalar_offset(as<Smem>().imm);
    put_if(as<Smem>().glc, "glc");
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

  void vector() {
    constexpr const char* suffixes[] = {"_e32", "_e64", "_sdwa"};
    const bool bare_name = inst.has(kOneForm) && !inst.has(kPacked);
    if (encoding <= VOPC && !bare_name && (inst.sources || inst.form != Form::Plain))
      put("%s", inst.dpp.kind ? "_dpp" : suffixes[int(inst.form)]);
    vector_operands();
    if (inst.form == Form::Sdwa) return sdwa();
    if (inst.dpp.kind) return dpp();
    truth_table();
    if (encoding == VOP3P) packed_modifiers();
    if (encoding == VOP3 && !inst.has(kCarries)) op_sel();
    output_modifiers();
  }

  void matrix() {
    const auto fields = as<Mai>(inst.has(kScaled) ? 2 : 0);
    operand(inst.dst);
    for (const Operand& source : inst.src) operand(source);
    if (inst.has(kScaled)) {
      const auto scales = as<Vop3p>();
      list("op_sel", bits(scales.op_sel, 0, 2), 3);
      put(" op_sel_hi:[%d,%d,0]", bit(scales.op_sel_hi(), 0), bit(scales.op_sel_hi(), 1));
    }
    put_nonzero("cbsz", fields.cbsz);
    if (!inst.has(kScaled)) put_nonzero("abid", fields.abid);
    if (inst.matrix.a == Element::F64 && architecture.has(kCdna3Opcodes)) return list("neg", fields.blgp, 3);
    put_nonzero("blgp", fields.blgp);
  }

  void lds() {
    operand(inst.dst);
    for (const Operand& source : inst.src) operand(source);
    lds_offsets();
  }

  void cache_policy(const auto& fields) {
    put_if(fields.sc0, architecture.has(kScopedCaches) ? "sc0" : "glc");
    put_if(fields.nt, architecture.has(kScopedCaches) ? "nt" : "slc");
    put_if(fields.sc1, architecture.has(kScopedCaches) ? "sc1" : "scc");
  }

  void flat() {
    flat_operands();
    cache_policy(as<Flat>());
  }

  void buffer() {
    const bool moves = inst.meaning->bytes;
    if (moves) buffer_operands();
    if (moves || architecture.has(kScopedCaches)) cache_policy(as<Mubuf>());
    put_if(inst.has(kDirect), "lds");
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
    default:
      return inst.has(kMatrix) ? printer.matrix() : printer.vector();
  }
}

}  // namespace cdna
