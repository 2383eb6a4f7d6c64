#include "observe/host_writes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "machine/transfer.h"

namespace {

// A NaN in fp32, and a negative integer. No byte of it is a likely flag or letter.
constexpr u32 kUnwritten = 0xff9ba7b5;
constexpr u64 kSmallAllocation = 16 << 10;

// Of the 64 bytes from `line` on, those in words that no longer hold the pattern. An allocation has room for
// them.
u64 changed_words(const u8* line) {
  const auto same = __builtin_bit_cast(Vector<u8, 64>, peek<Vector<u32, 16>>(line) == kUnwritten);
  return ~__builtin_bit_cast(u64, __builtin_convertvector(same, Vector<bool, 64>));
}

// A number that the host stores has zeros too, so a byte that is not zero stands for eight.
u64 nonzero_words(const u8* line, u64 missing) {
  u64 found = 0;
  for (int word = 0; word < 64; word += 8)
    if (peek<u64>(line + word))
      for (int i : Each{missing >> word & 255}) found |= line[word + i] ? u64{255} << word : 0;
  return found;
}

void learn_touched_pages(const Buffer& buffer, InitialisedBytes& bytes) {
  // The page on each side is never touched, unless one huge page holds this allocation and another.
  const u64 page = getpagesize(), count = divide_up(buffer.size, page);
  const Zeros<u8> resident(count + 2);
  if (mincore(buffer.data - page, (count + 2) * page, resident.data()) &&
      mincore(buffer.data, (count + 1) * page, resident.data() + 1))
    return;
  const u64 first = resident[0] & 1 ? round_up(buffer.address, kHugePage) : buffer.address;
  const u64 end = (buffer.address + count * page) & -(resident[count + 1] & 1 ? kHugePage : page);
  for (u64 address = first; address < end; address += page)
    if (const u64 at = address - buffer.address; resident[at / page + 1] & 1)
      bytes.learn(at, min(page, buffer.size - at));
}

}  // namespace

void HostWrites::expect(const Buffer& buffer) {
  sign_ = buffer.access == KM_SHARED        ? Sign::Pattern
          : buffer.size <= kSmallAllocation ? Sign::PatternAtFirst
                                            : Sign::PagesAtFirst;
  if (sign_ == Sign::PagesAtFirst) return;
  prefer_huge_pages(buffer.data, buffer.size);
  for (u64 at = 0; at < buffer.size; at += 64) poke(buffer.data + at, Vector<u32, 16>(kUnwritten));
}

[[gnu::noinline]] void HostWrites::settle(const Buffer& buffer, InitialisedBytes& bytes) {
  if (std::exchange(sign_, Sign::Pattern) == Sign::PagesAtFirst) {
    learn_touched_pages(buffer, bytes);
  } else {
    find({buffer, 0, buffer.size}, bytes);
    for (u64 at = 0; at < buffer.size; at += 4)
      if (peek<u32>(buffer.data + at) == kUnwritten) poke<u32>(buffer.data + at, 0);
  }
  sign_ = Sign::NotZero;
}

[[gnu::noinline]] void HostWrites::find(Stretch stretch, InitialisedBytes& bytes) {
  const Buffer& buffer = stretch.buffer;
  begin_use(buffer, bytes);
  if (sign_ == Sign::None) return;
  each_word(stretch.at, stretch.size, [&](u64 line, u64 wanted) {
    const u64 count = min<u64>(buffer.size - 64 * line, 64), known = bytes.read(64 * line, count);
    if (!(wanted & ~known)) return;
    const u8* const data = buffer.data + 64 * line;
    const u64 found = sign_ == Sign::Pattern ? changed_words(data) : nonzero_words(data, ~known);
    bytes.write(64 * line, count, known | (found & ones(count)));
  });
}
