// SMEM, DS, FLAT and buffer instructions. RDNA4 has moved their fields, and kept what they mean.
#include "isa/rdna/decode.h"

namespace rdna {

// RDNA3's glc makes a load pass both caches, and an atomic return a value. RDNA4 names a scope, and has the
// latter in its temporal hint.
static bool returns(const auto& fields) {
  if constexpr (requires { fields.scope; })
    return fields.th & 1;
  else
    return fields.glc;
}

static void set_scope(Inst& inst, const auto& fields) {
  MemoryFields& memory = inst.memory;
  enum { kComputeUnit, kEngine, kDevice };
  if constexpr (requires { fields.scope; }) {
    memory.coherent = fields.scope >= kEngine;
    memory.device_wide = fields.scope >= kDevice;
  } else {
    memory.coherent = memory.device_wide = fields.glc;
    // With slc too, a store says only that its data is not needed again.
    if constexpr (requires { fields.slc; })
      if (fields.slc && inst.has(kStore)) memory.coherent = memory.device_wide = false;
  }
}

static bool scales_offset(const Architecture& architecture, const auto& fields) {
  if constexpr (requires { fields.scale_offset; })
    return architecture.has(kCdna5Opcodes) && fields.scale_offset;
  return false;
}

template <class Fields>
void Decoder::scalar_memory() {
  const auto fields = as<Fields>();
  if (!find(SMEM, fields.op, Unit::ScalarMemory) || !inst.has(kLoad | kPrefetch)) return;
  if (inst.has(kLoad)) {
    refuse_if(fields.sdata > kNullCode, kBadOperand);
    data_registers(fields.sdata, fields.sdata, false);
    set_scope(inst, fields);
    inst.memory.scaled = scales_offset(architecture, fields);
    refuse_if(inst.memory.scaled && inst.has(kBuffer));
  }
  if (!strstr(inst.opcode->name, "_pc_rel"))
    inst.src[kBase] = registers(2 * fields.sbase, inst.has(kBuffer) ? 4 : 2);
  if (fields.soffset != kNullCode) inst.src[kOffset] = registers(fields.soffset, 1);
  inst.imm = sign_extend(fields.offset, same<Fields, Smem4> ? 24 : 21);
  refuse_if(inst.has(kBuffer) && inst.imm < 0);
}

void Decoder::lds() {
  const auto fields = as<Ds>();
  if (!find(DS, fields.op, Unit::Lds)) return;
  refuse_if(fields.gds != inst.has(kGlobalSync), "the global data share, which the emulator does not have");
  // ds_cmpstore has the value to compare with second, and its meaning has it first.
  const bool swapped = inst.has(kCompares);
  lds_registers(kVgpr + fields.addr, kVgpr + (swapped ? fields.data1 : fields.data0),
                kVgpr + (swapped ? fields.data0 : fields.data1), kVgpr + fields.vdst);
}

template <class Fields>
void Decoder::flat() {
  constexpr Encoding segments[] = {FLAT, SCRATCH, GLOBAL, FLAT};
  const auto fields = as<Fields>();
  const Encoding segment = segments[fields.seg];
  inst.size = sizeof fields;
  refuse_if(fields.seg == 3 || (fields.sve && segment != SCRATCH));
  if (!find(segment, fields.op, Unit::VectorMemory)) return;
  inst.memory = {};
  set_scope(inst, fields);
  inst.memory.scaled = scales_offset(architecture, fields);
  if (!inst.meaning->bytes) return;  // it writes back or invalidates a cache
  const bool has_base = (segment != FLAT || architecture.has(kCdna5Opcodes)) && fields.saddr != kNullCode;
  inst.imm = same<Fields, Flat4> ? sign_extend(fields.offset, 24)
             : segment == FLAT   ? bits(fields.offset, 0, 12)
                                 : sign_extend(fields.offset, 13);
  if (has_base) inst.src[kBase] = registers(fields.saddr, segment == SCRATCH ? 1 : 2);
  const int address_dwords = inst.has(kAddsLane) ? 0 : segment == SCRATCH ? fields.sve : has_base ? 1 : 2;
  inst.src[kAddress] = registers(kVgpr + fields.vaddr, address_dwords);
  refuse_if(inst.memory.scaled && address_dwords != 1);
  if (inst.has(kDirect))
    inst.src[kLdsAddress] = registers(kVgpr + (inst.has(kStore) ? fields.data : fields.vdst), 1);
  else if (inst.has(kTransposes))  // 32 lanes load, whatever the size of the wave
    inst.dst = registers(kVgpr + fields.vdst, inst.bytes * 8 / architecture.card.wave_lanes);
  else
    data_registers(kVgpr + fields.data, kVgpr + fields.vdst, returns(fields));
}

template <class Fields>
void Decoder::buffer() {
  const auto fields = as<Fields>();
  inst.size = sizeof fields;
  if (!find(MUBUF, fields.op, Unit::VectorMemory)) return;
  if (!inst.meaning->bytes) {  // it invalidates one of the two caches
    const bool nearest = !strcmp(inst.opcode->name, "buffer_gl0_inv");
    inst.memory = {.coherent = nearest, .device_wide = !nearest};
    return;
  }
  refuse_if(fields.tfe);
  inst.imm = fields.offset;
  inst.memory = {.indexed = bool(fields.idxen), .offset_in_register = bool(fields.offen)};
  set_scope(inst, fields);
  inst.src[kAddress] = registers(kVgpr + fields.vaddr, fields.offen + fields.idxen);
  if constexpr (same<Fields, Buffer4>) {
    refuse_if(fields.rsrc >= kNullCode || bit(fields.offset, 23), kBadOperand);
    inst.src[kBase] = registers(fields.rsrc, 4);
  } else {
    inst.src[kBase] = registers(4 * fields.srsrc, 4);
  }
  inst.src[kOffset] = source(fields.soffset, Type::I32);
  data_registers(kVgpr + fields.vdata, kVgpr + fields.vdata, returns(fields));
}

// Its sources are the groups of its descriptor. The last two may be left out.
void Decoder::tensor() {
  const auto fields = as<Tensor>();
  inst.size = sizeof fields;
  if (!find(VIMAGE, fields.op, Unit::VectorMemory)) return;
  inst.memory = {};
  set_scope(inst, fields);
  constexpr int kPlaces[] = {kAddress, kBase, kOffset, kData2};
  for (int i = 0; i < 4; ++i) {
    refuse_if(fields.groups[i] > kNullCode || (i < 2 && fields.groups[i] == kNullCode), kBadOperand);
    if (fields.groups[i] < kNullCode) inst.src[kPlaces[i]] = registers(fields.groups[i], i == 1 ? 8 : 4);
  }
}

template void Decoder::scalar_memory<Smem3>();
template void Decoder::scalar_memory<Smem4>();
template void Decoder::flat<Flat3>();
template void Decoder::flat<Flat4>();
template void Decoder::buffer<Buffer3>();
template void Decoder::buffer<Buffer4>();

}  // namespace rdna
