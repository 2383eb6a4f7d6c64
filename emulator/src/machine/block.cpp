#include "machine/block.h"

#include "machine/reports.h"

namespace {

constexpr u32 kLongestBlock = 128;

constexpr u32 kVectorModes = 3 << 27;  // register indexing and skipping

// The bits of MODE that an instruction's ops depend on.
u32 mode_bits_of(const Inst& inst) {
  constexpr u32 kSingleModes = 0x33, kOtherModes = 0xcc | 1 << 23;
  return (inst.floats & kSingle ? kSingleModes : 0) | (inst.floats & kHalfOrDouble ? kOtherModes : 0);
}

class BlockBuilder {
 public:
  BlockBuilder(Wave& wave, u64 offset) : launch_(*wave.launch), lowering_{block_.ops, wave.mode} {
    block_.offset = block_.end = offset;
    block_.mode = bits_of(wave.mode) & ~kVectorModes;
    if (!launch_.architecture.has(kRegisterBanks)) return;
    block_.mode = (block_.mode & ~kBankBits) | launch_.module.banks.at(offset);
    block_.mode_bits = kBankBits;
  }

  Block& build(u32 most) {
    while (block_.count < most && !block_.tail && launch_.module.has_code_at(block_.end))
      if (!take(prepared_at(launch_, block_.end))) break;
    if (!block_.ops.empty()) block_.ops.push_back({[](Wave&, const Op*, int) {}});
    block_.ops.shrink_to_fit();
    block_.number = launch_.module.blocks.size();
    return launch_.module.blocks.emplace_back(std::move(block_));
  }

 private:
  // Returns false if the instruction must start another block.
  bool take(const Inst& inst) {
    // The lanes of all vector ops are those that the block starts with.
    if (exec_written_ && (inst.writes_exec() || (inst.unit == Unit::Vector && inst.run != nothing)))
      return false;
    if (block_.rows_written.size() + 3 > kMaxRowsWritten) return false;
    if (inst.has(kWaitCounts)) {
      if (!block_.ops.empty()) return false;
      add_wait(inst.wait);
    } else if (inst.run != nothing && !add_ops(inst)) {
      block_.tail = inst.run;
    }
    add_instruction(keep_instruction(launch_, inst));
    return true;
  }

  // Scalar loads come back in any order, so only a count of 0 covers one.
  void add_wait(WaitCounts counts) {
    if (counts.left[kSmem]) counts.left[kSmem] = WaitCounts::kAny;
    for (int counter = 0; counter < kCounters; ++counter) {
      block_.wait.left[counter] = min(block_.wait.left[counter], counts.left[counter]);
      block_.waits |= (counts.left[counter] < kMostOutstanding) << counter;
    }
  }

  bool lower(const Inst& inst) { return inst.meaning->lower && inst.meaning->lower(inst, lowering_); }

  // Where the second operation reads the first one's destination, it comes first if it can.
  bool lower_dual(const Inst& dual) {
    const auto reads = [](const Inst& reader, const Inst& writer) {
      for (const Operand& source : reader.src)
        if (overlap(source, writer.dst)) return true;
      return false;
    };
    const Inst first = dual.operation(0), second = dual.operation(1);
    if (!reads(second, first)) return lower(first) && lower(second);
    return !reads(first, second) && lower(second) && lower(first);
  }

  bool add_ops(const Inst& inst) {
    const u64 before = block_.ops.size();
    if (!inst.meaning || !(inst.has(kDual) ? lower_dual(inst) : lower(inst))) {
      block_.ops.resize(before);
      return false;
    }
    for (const Operand& source : inst.src) note_read(source);
    if (inst.keep) note_read(inst.dst);
    if (inst.meaning->scalar) note_read({kScc, 1});
    note_written(inst.dst);
    note_written(inst.sdst);
    block_.mode_bits |= mode_bits_of(inst);
    block_.has_vector_ops |= inst.unit == Unit::Vector;
    return true;
  }

  void note_read(const Operand& operand) {
    block_.uses.add(operand.registers());
    for (int reg = operand.reg; !operand.is_constant() && reg < operand.reg + operand.count; ++reg)
      if (!block_.writes.has(reg)) block_.reads.add(reg);
  }

  void note_written(const Operand& operand) {
    for (int reg = operand.reg; operand.is_vector() && reg < operand.reg + operand.count; ++reg)
      if (!block_.writes.has(reg)) block_.rows_written.push_back(reg);
    block_.writes.add(operand.registers());
  }

  void add_instruction(const Inst& inst) {
    u32 vgprs = u16(block_.needs), agprs = block_.needs >> 16;
    inst.each_operand([&](const Operand& operand) {
      if (!operand.count) return;
      if (!inst.is_memory() || &operand != &inst.dst) block_.uses.add(operand.registers());
      block_.uses_high_files |= operand.reg + operand.count > RegisterSet::kUsualFiles * kFileSize;
      if (operand.reg + operand.count > kAgpr)
        agprs = max<u32>(agprs, operand.reg + operand.count - kAgpr);
      else if (operand.is_vector())
        vgprs = max<u32>(vgprs, operand.reg - kVgpr + operand.count);
    });
    block_.needs = vgprs | agprs << 16;
    if (inst.is_vector_unit()) block_.mode_bits |= kVectorModes;
    exec_written_ |= inst.writes_exec();
    block_.steers = exec_written_ || inst.has(kBranches);
    for (const Observer* observer : launch_.device.observers)
      block_.watched |= inst.meaning && observer->watches(launch_, inst);
    block_.instructions.push_back(block_.last = &inst);
    block_.end = inst.offset + inst.size;
    ++block_.count;
  }

  Launch& launch_;
  Block block_;
  Lowering lowering_;
  bool exec_written_ = false;
};

}  // namespace

Block& block_at(Wave& wave, u64 offset) {
  Module& module = wave.launch->module;
  if (const auto known = module.block_at.find(offset); known != module.block_at.end()) return *known->second;
  if (!module.has_code_at(offset))
    fault(*wave.launch, "out-of-bounds", {.address = module.address + offset}, "execution leaves the code");
  Block& block = BlockBuilder(wave, offset).build(kLongestBlock);
  module.block_at.emplace(offset, &block);
  return block;
}

// In another mode a part may end sooner, so there may be more than two.
void split(Wave& wave, Block& block) {
  const u32 half = divide_up(block.count, 2);
  std::vector<Block*> parts;
  for (u32 done = 0; done < block.count; done += parts.back()->count)
    parts.push_back(
        &BlockBuilder(wave, block.instructions[done]->offset).build(min(half, block.count - done)));
  block.parts = std::move(parts);
}
