// SMEM, DS, FLAT and MUBUF.
#include "isa/cdna/decode.h"

namespace cdna {

static int file_of(bool acc) { return acc ? kAgpr : kVgpr; }

// gfx90a has glc for sc0 and slc for nt. The two together mean only that the data is not needed again.
static void set_scope(MemoryFields& memory, const auto& fields, const Architecture& architecture) {
  memory.coherent = fields.sc1 || (fields.sc0 && (architecture.has(kScopedCaches) || !fields.nt));
  memory.device_wide = architecture.has(kScopedCaches) ? fields.sc1 : memory.coherent;
}

void Decoder::scalar_memory() {
  const auto fields = as<Smem>();
  if (!find(SMEM, fields.op, Unit::ScalarMemory)) return;
  refuse_if(inst.meaning->bytes && fields.sdata >= kM0, kBadOperand);
  if (!inst.has(kLoad | kStore)) {
    inst.dst = registers(fields.sdata, inst.meaning->bytes / 4);
    return;
  }
  data_registers(fields.sdata, fields.sdata, fields.glc);
  inst.memory.coherent = inst.memory.device_wide = fields.glc;
  inst.src[kBase] = registers(2 * fields.sbase, inst.has(kBuffer) ? 4 : 2);
  if (fields.imm) inst.imm = sign_extend(fields.offset, 21);
  if (fields.soe || !fields.imm)
    inst.src[kOffset] = registers(fields.soe ? fields.soffset : fields.offset % 128, 1);
  refuse_if(fields.nv || (inst.has(kBuffer) && inst.imm < 0));
}

void Decoder::lds() {
  const auto fields = as<Ds>();
  if (!find(DS, fields.op, Unit::Lds)) return;
  refuse_if(fields.gds != inst.has(kGlobalSync), "the global data share, which the emulator does not have");
  const int file = file_of(fields.acc);
  lds_registers((inst.has(kGlobalSync) ? file : kVgpr) + fields.addr, file + fields.data0,
                file + fields.data1, file + fields.vdst);
}

void Decoder::flat() {
  constexpr Encoding segments[] = {FLAT, SCRATCH, GLOBAL, FLAT};
  constexpr int kOff = 0x7f;
  const auto fields = as<Flat>();
  const Encoding segment = segments[fields.seg];
  refuse_if(fields.seg == 3 ||
            (fields.sve && !(segment == SCRATCH && architecture.has(kArchitectedScratch))));
  if (!find(segment, fields.op, Unit::VectorMemory)) return;
  const int file = file_of(fields.acc), address = kVgpr + fields.addr;
  const bool has_base = segment != FLAT && fields.saddr != kOff;
  inst.imm = segment == FLAT ? bits(fields.offset, 0, 12) : sign_extend(fields.offset, 13);
  set_scope(inst.memory, fields, architecture);
  if (has_base) inst.src[kBase] = registers(fields.saddr, segment == GLOBAL ? 2 : 1);
  if (segment != SCRATCH)
    inst.src[kAddress] = registers(address, has_base ? 1 : 2);
  else if (architecture.has(kArchitectedScratch) ? fields.sve : !has_base)
    inst.src[kAddress] = registers(address, 1);
  if (!inst.has(kDirect)) data_registers(file + fields.data, file + fields.vdst, fields.sc0);
}

void Decoder::buffer() {
  const auto fields = as<Mubuf>();
  if (!find(MUBUF, fields.op, Unit::VectorMemory)) return;
  if (!inst.meaning->bytes) {  // it writes back or invalidates a cache
    const bool device_wide = fields.sc1 || !architecture.has(kScopedCaches);
    const bool spares_nearest = !strcmp(inst.opcode->name, "buffer_invl2");
    inst.memory = {.coherent = device_wide && !spares_nearest, .device_wide = device_wide};
    return;
  }
  const int data = file_of(fields.acc) + fields.vdata, bytes = inst.meaning->bytes;
  inst.imm = fields.offset;
  inst.memory = {.indexed = bool(fields.idxen), .offset_in_register = bool(fields.offen)};
  set_scope(inst.memory, fields, architecture);
  inst.src[kAddress] = registers(kVgpr + fields.vaddr, fields.offen + fields.idxen);
  inst.src[kBase] = registers(4 * fields.srsrc, 4);
  inst.src[kOffset] = source(fields.soffset, Type::I32);
  if (!fields.lds) return data_registers(data, data, fields.sc0);
  inst.flags |= kDirect;
  refuse_if(inst.has(kStore | kD16) || bytes == 8 || (bytes > 8 && !architecture.has(kWideLoadsToLds)));
}

}  // namespace cdna
