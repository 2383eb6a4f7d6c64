// A quick hash of words and bytes.
#pragma once

#include "base/numbers.h"

struct Hash {
  u64 value = 1;

  void add_word(u64 word) {
    const __uint128_t product = __uint128_t(value ^ word) * 0x9e3779b97f4a7c15;
    value = (u64(product) ^ u64(product >> 64)) + 1;
  }

  void add(const void* data, u64 size) {
    const u8* bytes = static_cast<const u8*>(data);
    for (; size >= 8; size -= 8, bytes += 8) add_word(peek<u64>(bytes));
    for (; size; --size, ++bytes) add_word(*bytes);
  }
};
