// What an instruction set may have. Opcodes, decoders, hazards and fences ask for these, and never for a
// card.
#pragma once

#include "base/numbers.h"

using Features = u64;

enum Feature : Features {
  // Encodings, each with the opcodes that come with it.
  kCdna = 1 << 0,
  kRdna = 1 << 1,
  kRdna3Encodings = 1 << 2,  // of memory instructions, waits and hardware registers
  kRdna4Encodings = 1 << 3,

  // Further groups of opcodes.
  kCdna2Opcodes = 1 << 4,  // which later generations dropped or renamed
  kCdna3Opcodes = 1 << 5,
  kCdna4Opcodes = 1 << 6,
  kXf32 = 1 << 7,
  kScalarFloats = 1 << 8,
  kWideLoadsToLds = 1 << 9,  // of 12 and 16 bytes a lane

  // Arithmetic.
  kIeeeMode = 1
      << 10,  // without it, min and max follow IEEE 754-2019, clamp gives 0 for NaN, and omod applies
  kOcpFloats = 1 << 11,             // fp8 and bf8 are OCP's formats, not FNUZ
  kFlushedDotProducts = 1 << 12,    // v_dot2 has no denormals
  kFlushedFloatAtomics = 1 << 13,   // nor has an f32 add in global memory
  kRepeatedWmmaFactors = 1 << 14,   // each 16 lanes hold all of A and B
  kPermutesWithinHalves = 1 << 15,  // the DS permutes reach 32 lanes

  // A wave's first state, and its hardware registers.
  kArchitectedScratch = 1 << 16,  // scratch needs no descriptor or offset in registers
  kIdsInTrapRegisters = 1 << 17,  // of the workgroup and the wave
  kDieRegister = 1 << 18,
  kWideCycleCounter = 1 << 19,

  // Memory, and its counters.
  kScopedStores = 1 << 20,   // an atomic store differs from a plain one
  kScopedCaches = 1 << 21,   // and a plain one stays in a cache until that is written back
  kStoreCounter = 1 << 22,   // stores are counted apart from loads
  kOrderedFlat = 1 << 23,    // a flat access keeps its place on both counters, whichever memory it reaches
  kScalarCounter = 1 << 24,  // scalar loads are counted apart from LDS
  kWorkgroupProcessors = 1 << 25,  // a workgroup may span two compute units, each with a cache
  kRangeModes = 1 << 26,           // a buffer's descriptor chooses among four range checks
  kStrideScale = 1 << 27,          // and a factor for its stride

  // Hazards.
  kXdlPipeline = 1 << 28,         // matrices of less than 32 bits take fewer passes
  kLateMatrixResults = 1 << 29,   // those, and f64 ones, take longer to reach their registers
  kForwardingHazards = 1 << 30,   // after a vector write of an SGPR, and after a transcendental
  kLateStoreData = u64{1} << 31,  // a wide store reads its data one wait state later
  kSlowTranscendentals = u64{1} << 32,

  // Arithmetic that cards were seen to do, where the manuals say something else or nothing.
  kSignedSpecials = u64{1} << 33,  // med3 has -0 below +0; a NaN that is rounded down or to nearest saturates
  kPlainNans = u64{1} << 34,       // minimum takes the first NaN, pack quiets one, and fp8 has only one

  // CDNA5 has RDNA4's encodings, and none of CDNA's. These are what the two do not share.
  kRadeonOpcodes = u64{1} << 35,
  kCdna5Opcodes = u64{1} << 36,   // with literals of 64 bits, and new fields in memory instructions
  kRegisterBanks = u64{1} << 37,  // MODE holds two more bits of each operand's number: 1,024 VGPRs
  kOnlyWave32 = u64{1} << 38,
  kClusters = u64{1} << 39,           // of workgroups, which run at the same time and share a barrier
  kSignedOffsets = u64{1} << 40,      // a lane's 32-bit offset from a scalar base has a sign
  kLongDescriptors = u64{1} << 41,    // a buffer has 57 bits of address and 45 of size
  kCoexecution = u64{1} << 42,        // other vector instructions do not wait for a WMMA or a transcendental
  kPreloadsArguments = u64{1} << 43,  // always, so that a kernel has no code to load them instead
};
