// The kernel's end of HIP's host calls, by which it prints and allocates. The layouts are those of the HIP
// runtime, from version 5 to 7. The functions are for the host too only so that host code may name them.
#pragma once

#include <type_traits>

#include "attributes.hpp"

namespace km::host {

using Word = unsigned long long;

enum Service { kPrintf = 2, kMemory = 3 };
enum Stream { kOutput, kError };

struct Header {
  Word next, lanes;
  unsigned service, busy;
};

struct Signal {
  Word kind, value, *mailbox;
  unsigned event;
};

// Each stack holds a packet's index, under a count that changes whenever the packet is used again.
struct Buffer {
  Header* headers;
  Word (*payloads)[64][8];  // a wave of 32 uses the first half
  Signal* doorbell;
  Word free_stack, ready_stack, index_mask;

  __host__ __device__ Header& header(Word packet) const { return headers[packet & index_mask]; }

  __host__ __device__ bool replace_top(Word& stack, Word& seen, Word packet) {
    return __atomic_compare_exchange_n(&stack, &seen, packet, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  }

  __host__ __device__ Word pop(Word& stack) {
    Word top = __atomic_load_n(&stack, __ATOMIC_ACQUIRE);
    while (!replace_top(stack, top, __atomic_load_n(&header(top).next, __ATOMIC_RELAXED))) continue;
    return top;
  }

  __host__ __device__ void push(Word& stack, Word packet) {
    Word top = __atomic_load_n(&stack, __ATOMIC_RELAXED);
    do header(packet).next = top;
    while (!replace_top(stack, top, packet));
  }

  __host__ __device__ void ring() {
    __atomic_fetch_add(&doorbell->value, 1, __ATOMIC_RELEASE);
    if (!doorbell->mailbox) return;
    __atomic_store_n(doorbell->mailbox, doorbell->event, __ATOMIC_RELEASE);
    __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(doorbell->event) & 255);
  }
};

struct Request {
  Word words[8];
};

__host__ __device__ inline unsigned lane() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}
__host__ __device__ inline bool is_first_lane() { return lane() == __builtin_amdgcn_readfirstlane(lane()); }

// The active lanes share one packet, which the first of them carries. Each gets its own answer.
__attribute__((noinline, nodebug)) __host__ __device__ inline Word call(Service service, Request request) {
  constexpr int kHiddenArgument = 10;
  Buffer& buffer = *((Buffer* const*)__builtin_amdgcn_implicitarg_ptr())[kHiddenArgument];
  const Word lanes = __builtin_amdgcn_read_exec();
  const bool first = is_first_lane();
  const Word popped = first ? buffer.pop(buffer.free_stack) : 0;
  const Word packet = unsigned(__builtin_amdgcn_readfirstlane(unsigned(popped))) |
                      Word(unsigned(__builtin_amdgcn_readfirstlane(unsigned(popped >> 32)))) << 32;
  Header& header = buffer.header(packet);
  Word* const payload = buffer.payloads[packet & buffer.index_mask][lane()];
  for (int i = 0; i < 8; ++i) payload[i] = request.words[i];
  if (first) {
    header = {0, lanes, service, 1};
    buffer.push(buffer.ready_stack, packet);
    buffer.ring();
  }
  while (__builtin_amdgcn_readfirstlane(__atomic_load_n(&header.busy, __ATOMIC_ACQUIRE)) & 1)
    __builtin_amdgcn_s_sleep(1);
  const Word answer = payload[0], step = buffer.index_mask + 1;
  if (first) buffer.push(buffer.free_stack, packet + step ? packet + step : step);
  return answer;
}

// A message goes seven words at a time. A number takes one word, and a string as many as it fills.
class Message {
 public:
  __host__ __device__ explicit Message(Stream stream) { add_word(stream); }

  template <class T>
  __host__ __device__ void add(T value) {
    if constexpr (std::is_pointer_v<T>)
      add_word(Word(value));
    else if constexpr (std::is_integral_v<T> || __is_enum(T))
      add_word((long long)value);
    else
      add_word(__builtin_bit_cast(Word, double(value)));
  }

  __attribute__((noinline, nodebug)) __host__ __device__ void add_string(const char* text) {
    if (!text) text = "(null)";
    for (bool ended = false; !ended;) {
      Word word = 0;
      for (int i = 0; i < 8 && !ended; ++i) {
        ended = !*text;
        word |= Word((unsigned char)*text++) << 8 * i;
      }
      add_word(word);
    }
  }

  __host__ __device__ int end() { return send(kEnds); }

 private:
  static constexpr Word kBegins = 1, kEnds = 2, kCountShift = 5;

  __host__ __device__ Word send(Word flags) {
    request_.words[0] = (descriptor_ & ~(Word{7} << kCountShift)) | count_ << kCountShift | flags;
    count_ = 0;
    return descriptor_ = call(kPrintf, request_);
  }

  __host__ __device__ void add_word(Word word) {
    if (count_ == 7) send(0);
    request_.words[++count_] = word;
  }

  Request request_ = {};
  Word descriptor_ = kBegins, count_ = 0;
};

// Moves on to the conversion, or the `*`, that takes the next argument. `inside` says that one has begun.
__host__ __device__ inline char next_conversion(const char*& at, bool& inside) {
  while (const char letter = *at) {
    ++at;
    if (letter == '%') inside = !inside;
    const bool is_length =
        letter == 'h' || letter == 'l' || letter == 'L' || letter == 'j' || letter == 'z' || letter == 't';
    if (!inside || is_length || (letter != '*' && letter < 'A')) continue;
    inside = letter == '*';
    return letter;
  }
  return 0;
}

template <class... Values>
__attribute__((nodebug)) __host__ __device__ int print(Stream stream, const char* format, Values... values) {
  Message message(stream);
  message.add_string(format);
  bool inside = false;
  [[maybe_unused]] const auto add = [&](auto value) {
    const bool is_string = next_conversion(format, inside) == 's';
    if constexpr (std::is_pointer_v<decltype(value)>)
      if (is_string) return message.add_string((const char*)value);
    message.add(value);
  };
  (add(values), ...);
  return message.end();
}

__attribute__((noinline, nodebug)) __host__ __device__ inline void tell_failure(const char* file, int line,
                                                                                const char* condition) {
  if (is_first_lane()) print(kError, "%s:%d: the assertion `%s' failed\n", file, line, condition);
}

}  // namespace km::host
