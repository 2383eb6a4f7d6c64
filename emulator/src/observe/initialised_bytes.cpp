#include "observe/initialised_bytes.h"

#include "machine/transfer.h"

namespace {

// Pages of zeros stay untouched, so that a huge tensor costs only where it is used.
void copy_changes(u64* to, const u64* from, u64 bytes) {
  constexpr u64 kPage = 4096;
  for (u64 done = 0; done < bytes; done += kPage) {
    const u64 length = min(bytes - done, kPage);
    if (memcmp(to + done / 8, from + done / 8, length)) memcpy(to + done / 8, from + done / 8, length);
  }
}

}  // namespace

InitialisedBytes::InitialisedBytes(u64 size, bool initialised, const u64* given) : size_(size) {
  if (initialised && !given) return;
  make_bits();
  if (!given) return;
  copy_changes(bits_.data(), given, divide_up(size, 8));
  missing_ = count_missing(0, size);
}

void InitialisedBytes::make_bits() {
  bits_ = Zeros<u64>(size_ / 64 + 2);
  missing_ = size_;
}

u64 InitialisedBytes::read(u64 first, u64 count) const {
  if (!missing_) return ones(count);
  return u64(peek<__uint128_t>(&bits_[first / 64]) >> first % 64) & ones(count);
}

u64 InitialisedBytes::count_missing(u64 first, u64 count) const {
  u64 found = 0;
  if (missing_)
    each_word(first, count, [&](u64 word, u64 mask) { found += __builtin_popcountll(mask & ~bits_[word]); });
  return found;
}

void InitialisedBytes::learn(u64 first, u64 count) {
  if (!missing_) return;
  u64 learned = 0;
  each_word(first, count, [&, bits = bits_.data()](u64 word, u64 mask) {
    learned += __builtin_popcountll(mask & ~bits[word]);
    bits[word] |= mask;
  });
  missing_ -= learned;
}

void InitialisedBytes::write(u64 first, u64 count, u64 initialised) {
  const u64 before = read(first, count);
  if (before == initialised) return;
  if (!bits_.data()) {
    make_bits();
    learn(0, size_);
  }
  u64* const place = &bits_[first / 64];
  poke(place, peek<__uint128_t>(place) ^ __uint128_t(before ^ initialised) << first % 64);
  missing_ += __builtin_popcountll(before) - __builtin_popcountll(initialised);
}

void InitialisedBytes::copy(u64 to, const InitialisedBytes& source, u64 from, u64 count) {
  if (!source.count_missing(from, count)) return learn(to, count);
  for (u64 done = 0; done < count; done += 64) {
    const u64 length = min<u64>(count - done, 64), skipped = to <= from ? done : count - done - length;
    write(to + skipped, length, source.read(from + skipped, length));
  }
}

void InitialisedBytes::copy_to(u64* bits) const {
  if (bits_.data()) copy_changes(bits, bits_.data(), divide_up(size_, 8));
}
