#include "isa/architecture.h"

#include "isa/banks.h"
#include "isa/cdna/decode.h"
#include "isa/rdna/decode.h"

namespace {

constexpr Cures kCdna2Cures = {{"s_waitcnt vmcnt(%d)", "s_waitcnt lgkmcnt(%d)", "s_waitcnt lgkmcnt(%d)"},
                               "s_waitcnt vmcnt(0)",
                               "buffer_wbinvl1_vol"};
constexpr Cures kCdna3Cures = {{"s_waitcnt vmcnt(%d)", "s_waitcnt lgkmcnt(%d)", "s_waitcnt lgkmcnt(%d)"},
                               "s_waitcnt vmcnt(0)",
                               "buffer_inv sc1",
                               nullptr,
                               "buffer_wbl2 sc1, then s_waitcnt vmcnt(0)"};
constexpr Cures kRdna3Cures = {{"s_waitcnt vmcnt(%d)", "s_waitcnt lgkmcnt(%d)", "s_waitcnt lgkmcnt(%d)"},
                               "s_waitcnt_vscnt null, 0",
                               "buffer_gl1_inv and buffer_gl0_inv",
                               "buffer_gl0_inv"};
constexpr Cures kRdna4Cures = {{"s_wait_loadcnt %d", "s_wait_dscnt %d", "s_wait_kmcnt %d",
                                "s_wait_storecnt %d", "s_wait_asynccnt %d", "s_wait_tensorcnt %d"},
                               "s_wait_storecnt 0",
                               "global_inv scope:SCOPE_DEV",
                               "global_inv scope:SCOPE_SE",
                               "global_wb scope:SCOPE_DEV, then s_wait_storecnt 0"};

constexpr Features kFromCdna3 = kCdna | kCdna3Opcodes | kIeeeMode | kArchitectedScratch | kDieRegister |
                                kScopedStores | kScopedCaches | kXdlPipeline | kForwardingHazards |
                                kLateStoreData;
constexpr Features kFromRdna3 =
    kRdna | kArchitectedScratch | kStoreCounter | kOrderedFlat | kRangeModes | kSignedSpecials;
constexpr Features kFromRdna4 = kFromRdna3 | kRdna4Encodings | kScalarFloats | kOcpFloats |
                                kIdsInTrapRegisters | kWideCycleCounter | kScopedStores | kScalarCounter |
                                kPlainNans;
constexpr Features kRadeon = kRadeonOpcodes | kWorkgroupProcessors;
constexpr Features kAllRdna3 =
    kFromRdna3 | kRadeon | kRdna3Encodings | kIeeeMode | kRepeatedWmmaFactors | kPermutesWithinHalves;

constexpr InstructionSet kInstructionSets[] = {
    {
        .name = "cdna2",
        .encodings = &kCdnaEncodings,
        .features = kCdna | kCdna2Opcodes | kIeeeMode | kFlushedDotProducts | kFlushedFloatAtomics,
        .matrix_rounding = MatrixRounding::PairwiseFlushed,
        .cures = &kCdna2Cures,
        .scalar_registers = 102,
        .max_lds_loads = 15,
    },
    {
        .name = "cdna3",
        .encodings = &kCdnaEncodings,
        .features = kFromCdna3 | kXf32,
        .matrix_rounding = MatrixRounding::Aligned,
        .cures = &kCdna3Cures,
        .scalar_registers = 102,
        .max_lds_loads = 15,
    },
    {
        .name = "cdna4",
        .encodings = &kCdnaEncodings,
        .features = kFromCdna3 | kCdna4Opcodes | kWideLoadsToLds | kOcpFloats | kLateMatrixResults,
        .matrix_rounding = MatrixRounding::Aligned,
        .cures = &kCdna3Cures,
        .scalar_registers = 102,
        .max_lds_loads = 15,
        .wide_reads = WideReads::CrossedPairs,
    },
    {
        .name = "rdna3",
        .encodings = &kRdnaEncodings,
        .features = kAllRdna3 | kSlowTranscendentals,
        .matrix_rounding = MatrixRounding::Rdna3,
        .cures = &kRdna3Cures,
        .scalar_registers = 106,
        .max_lds_loads = 63,
        .mode_bits = ones(24),  // no register indexing or skipping
    },
    {
        .name = "rdna3.5",
        .encodings = &kRdnaEncodings,
        .features = kAllRdna3 | kScalarFloats,
        .matrix_rounding = MatrixRounding::Rdna3,
        .cures = &kRdna3Cures,
        .scalar_registers = 106,
        .max_lds_loads = 63,
        .mode_bits = ones(24),
    },
    {
        .name = "rdna4",
        .encodings = &kRdnaEncodings,
        .features = kFromRdna4 | kRadeon | kStrideScale,
        .matrix_rounding = MatrixRounding::Rdna4,
        .cures = &kRdna4Cures,
        .scalar_registers = 106,
        .max_lds_loads = 63,
        .mode_bits = ones(8) | 1 << 23,  // nor a DX10 clamp or an IEEE bit
        .wide_reads = WideReads::InOrder,
    },
    {
        .name = "cdna5",
        .encodings = &kRdnaEncodings,
        .features = kFromRdna4 | kCdna5Opcodes | kRegisterBanks | kOnlyWave32 | kClusters | kSignedOffsets |
                    kLongDescriptors | kCoexecution | kPreloadsArguments | kScopedCaches,
        .matrix_rounding = MatrixRounding::Once,
        .cures = &kRdna4Cures,
        .scalar_registers = 106,
        .max_lds_loads = 63,
        .mode_bits = ones(8) | kBankBits | 1 << 23 | 1 << 25,  // the last is for replays after a page fault
        .wide_reads = WideReads::InOrder,
    },
};

}  // namespace

const InstructionSet* find_instruction_set(const char* name) {
  for (const InstructionSet& set : kInstructionSets)
    if (!strcmp(set.name, name)) return &set;
  return nullptr;
}
