// The numbers of registers, and sets of them.
#pragma once

#include "base/rows.h"

// Registers share one numbering: CDNA's 9-bit source codes, then the accumulation registers. With
// kRegisterBanks, the VGPRs from 256 on take the place of those.
enum Register : u16 {
  kVcc = 106,
  kTrapTemporary = 108,
  kM0 = 124,
  kExec = 126,
  kFirstConstant = 128,
  kDiscard = 210,  // RDNA's null as a destination, with room for the longest load. No source reads it
  kNull = 226,     // and as a source
  kScratchBaseLow = 230,
  kScratchBaseHigh,
  kSharedBase = 235,
  kScc = 253,
  kLongLiteral = 254,
  kLiteral = 255,
  kVgpr = 256,
  kAgpr = 512,
  kSpare = kVgpr + 1024,  // rows that no instruction can name, for values on their way
  kDualCopy = kSpare + 4,
  kFirstTemporary = kDualCopy + 2,  // the ops of a block have the rest
  kRegisters = kSpare + 16,
};

// A bit for each register of one file: the scalar ones, the spare ones, or 256 vector ones.
using FileBits = Vector<u64, 4>;
constexpr int kFileSize = 256;

// Registers that follow one another, as an operand's do. There are at most 192 unless they lie in one file.
struct RegisterRun {
  FileBits bits = 0;
  int word = 0;  // of a set, where the bits start. That is the start of a file, unless they lie in two

  RegisterRun() = default;
  RegisterRun(int first, int count)
      : word(first % kFileSize + count > kFileSize ? first / 64 : first / kFileSize * 4) {
    for (int reg = first - 64 * word, end = reg + count; reg < end; reg = (reg | 63) + 1)
      bits[reg / 64] |= ones(end - reg) << reg % 64;
  }
};

// The host tests two of these against each other in a few vector instructions.
class RegisterSet {
 public:
  bool has(int reg) const { return bit(words()[unsigned(reg) / 64], unsigned(reg) % 64); }
  void add(int reg) { files_[unsigned(reg) / kFileSize] |= bit_of(reg); }
  void remove(int reg) { files_[unsigned(reg) / kFileSize] &= ~bit_of(reg); }

  bool meets(const RegisterRun& run) const { return __builtin_reduce_or(around(run) & run.bits); }
  void add(const RegisterRun& run) { put(run, around(run) | run.bits); }
  void remove(const RegisterRun& run) { put(run, around(run) & ~run.bits); }

  // Most code names no register beyond the first so many files.
  static constexpr int kNamedFiles = kSpare / kFileSize, kUsualFiles = 3;

  // The rest leave out the spare registers.
  template <int Files = kNamedFiles>
  bool meets(const RegisterSet& one, const RegisterSet& other) const {
    FileBits common = 0;
    for (int file = 0; file < Files; ++file) common |= files_[file] & (one.files_[file] | other.files_[file]);
    return __builtin_reduce_or(common);
  }
  bool meets(const RegisterSet& other) const { return meets(other, other); }

  void remove(const RegisterSet& other) {
    for (int file = 0; file < kNamedFiles; ++file) files_[file] &= ~other.files_[file];
  }

  // Calls `visit(reg)` for each register that is in both.
  void each_in_both(const RegisterSet& other, auto visit) const {
    u64 common = 0;
    for (int file = 0; file < kNamedFiles; ++file) {
      const auto holds = __builtin_convertvector((files_[file] & other.files_[file]) != 0, Vector<bool, 4>);
      common |= u64(__builtin_bit_cast(u8, holds) & 15) << 4 * file;
    }
    for (int word : Each{common})
      for (int index : Each{words()[word] & other.words()[word]}) visit(64 * word + index);
  }

 private:
  FileBits around(const RegisterRun& run) const { return peek<FileBits>(words() + run.word); }
  void put(const RegisterRun& run, FileBits bits) { poke(reinterpret_cast<u64*>(files_) + run.word, bits); }

  // A whole file is written for one bit, since the host is slow to read a vector just after a store to a part
  // of it.
  static FileBits bit_of(unsigned reg) {
    return FileBits(FileBits{0, 1, 2, 3} == reg % kFileSize / 64) & u64{1} << reg % 64;
  }

  const u64* words() const { return reinterpret_cast<const u64*>(files_); }

  FileBits files_[kNamedFiles + 1] = {};
};
