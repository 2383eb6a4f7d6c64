// Opcode numbers. A row only names its meaning, so that a generation can give an old meaning a new number.
#pragma once

#include "isa/architecture.h"
#include "isa/meaning.h"

enum Encoding : u8 {
  SOP2,
  SOPK,
  SOP1,
  SOPC,
  SOPP,
  SMEM,
  VOP2,
  VOP1,
  VOPC,
  VOP3,
  VOP3P,
  VOPD,
  DS,
  FLAT,
  GLOBAL,
  SCRATCH,
  MUBUF,
  VIMAGE,
  kEncodings
};

constexpr const char* kEncodingNames[kEncodings] = {"SOP2", "SOPK", "SOP1",   "SOPC",    "SOPP",  "SMEM",
                                                    "VOP2", "VOP1", "VOPC",   "VOP3",    "VOP3P", "VOPD",
                                                    "DS",   "FLAT", "GLOBAL", "SCRATCH", "MUBUF", "VIMAGE"};

// A scaled matrix opcode is listed this far above the VOP3P opcode that its second word holds: on CDNA4, and
// on CDNA5 with a scale for each 32 steps or each 16.
constexpr u32 kScaledMatrix = 128, kScaledBy32 = 256, kScaledBy16 = 512;

struct Opcode {
  Encoding encoding;
  u16 number;
  const char* name;
  Features needs = kCdna;
  const char* means = nullptr;  // if the meaning has another name

  // Null if the emulator lacks it.
  const Meaning* meaning() const;
};

const Opcode* find_opcode(const Architecture&, Encoding, u32 number);

// The target's opcodes, in the order of the tables. Null past the last.
const Opcode* opcode_at(const Architecture&, u32 index);
