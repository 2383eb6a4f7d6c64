// Formats a kernel's printf. Each number takes one word; a string lies in line, ended by a zero and padded to
// whole words. The host's printf sees only one conversion at a time, rebuilt here from checked parts.
#include "base/text.h"
#include "machine/hostcall.h"

namespace {

struct Arguments {
  const u64 *next, *end;

  // Null once there are no more.
  const u64* word() { return next < end ? next++ : nullptr; }

  const char* string() {
    const char* const text = reinterpret_cast<const char*>(next);
    const u64 length = strnlen(text, 8 * (end - next));
    if (length == u64(8 * (end - next))) return nullptr;
    next += length / 8 + 1;
    return text;
  }
};

void append(std::vector<char>& text, const char* format, ...) {
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  const int size = max(vsnprintf(nullptr, 0, format, arguments), 0);
  text.resize(text.size() + size + 1);
  vsnprintf(&text.back() - size, size + 1, format, again);
  text.pop_back();
  va_end(again);
  va_end(arguments);
}

// A width or precision, written out or taken from the arguments.
int read_amount(const char*& at, Arguments& arguments) {
  constexpr long kLargest = 1 << 16;
  long amount = 0;
  if (*at == '*') {
    ++at;
    if (const u64* word = arguments.word()) amount = i32(*word);
  } else {
    for (; *at >= '0' && *at <= '9'; ++at) amount = min(10 * amount + (*at - '0'), kLargest);
  }
  return min(max(amount, -kLargest), kLargest);
}

// How many bits of its word an integer has.
int read_length(const char*& at) {
  const char* const first = at;
  at += strspn(at, "hlLjzt");
  return at == first ? 32 : *first != 'h' ? 64 : at - first == 1 ? 16 : 8;
}

// `at` is just past the percent sign. Returns false if the conversion is unknown or has no argument.
bool convert_one(std::vector<char>& text, const char*& at, Arguments& arguments) {
  const int flag_count = strspn(at, "-+ #0");
  const Name flags("%.*s", min(flag_count, 16), at);
  at += flag_count;
  const int width = read_amount(at, arguments);
  const int precision = *at == '.' ? read_amount(++at, arguments) : -1;
  const int length = read_length(at);
  const char kind = *at;
  if (!kind) return false;
  ++at;
  const auto print = [&](const char* size, auto value) {
    append(text, Name("%%%s*.*%s%c", flags.text, size, kind), width, precision, value);
  };
  if (kind == 's') {
    const char* const string = arguments.string();
    if (string) print("", string);
    return string;
  }
  const u64* const word = arguments.word();
  if (!word) return false;
  if (strchr("di", kind))
    print("ll", (long long)sign_extend(*word, length));
  else if (strchr("ouxX", kind))
    print("ll", (unsigned long long)(*word & ones(length)));
  else if (strchr("fFeEgGaA", kind))
    print("", from_bits<f64>(*word));
  else if (kind == 'c')
    print("", int(*word));
  else if (kind == 'p')
    print("", reinterpret_cast<void*>(*word));
  else
    return kind == 'n';
  return true;
}

}  // namespace

void format_message(std::vector<char>& text, const u64* words, u64 count) {
  Arguments arguments = {words, words + count};
  const char* at = arguments.string();
  while (at && *at) {
    if (*at != '%' || *++at == '%')
      text.push_back(*at++);
    else if (!convert_one(text, at, arguments))
      return;
  }
}
