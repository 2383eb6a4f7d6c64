// The socket to the `kernelmatrix` process, which reads code objects and judges reports.
// matrix/_device/hip/server.py is the other end.
#pragma once

#include <vector>

#include "base/numbers.h"
#include "messages.h"

// What goes out, or what has come back.
class Message {
 public:
  Message() = default;
  Message(const Message&) = delete;

  template <class T>
  Message& put(const T& value) {
    return append(&value, sizeof value);
  }

  Message& print(const char* text) { return append(text, strlen(text)); }

  void tell(km_topic);
  // The answer takes the place of the question.
  void ask(km_topic);

  bool has_more() const { return taken_ < bytes_.size(); }
  const u8* take(u64 size) { return bytes_.data() + (taken_ += size) - size; }

  template <class T>
  T take() {
    return peek<T>(take(sizeof(T)));
  }

 private:
  Message& append(const void* data, u64 size);

  std::vector<u8> bytes_;
  u64 taken_ = 0;
};

// A forked child needs a socket of its own. While that is open, the run waits for the child.
void reconnect();
// Ends the process if the server has gone, and else returns false.
bool exit_if_abandoned();
