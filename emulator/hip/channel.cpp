#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "python.h"

namespace {

constexpr char kAddressVariable[] = "_KERNELMATRIX_SERVER", kCaseVariable[] = "_KERNELMATRIX_CASE";
// Out of the way of the numbers that shells and programs count on.
constexpr int kLeastDescriptor = 200;

int channel = -1;
ino_t channel_inode;

// Going on would let the program pass unchecked.
[[noreturn]] void lose_contact() {
  fprintf(stderr,
          "kernelmatrix: this process cannot reach the `kernelmatrix run` that its HIP runtime needs%s\n",
          errno == EMFILE ? ", as it has all the open files that `ulimit -n` allows" : "");
  _exit(1);
}

// Some programs close every descriptor, and may have the number again for a file of their own.
bool is_connected() {
  struct stat found;
  return channel >= 0 && !fstat(channel, &found) && S_ISSOCK(found.st_mode) && found.st_ino == channel_inode;
}

void connect_to_server() {
  // Both are kept, since the program may clear its environment.
  static sockaddr_un address;
  static const char* own_case = "";
  if (const char* const name = getenv(kAddressVariable))
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
  if (const char* const id = getenv(kCaseVariable); id && !*own_case) own_case = strdup(id);
  address.sun_family = AF_UNIX;
  const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
  channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (channel < 0) lose_contact();
  while (connect(channel, reinterpret_cast<sockaddr*>(&address), size))
    if (errno != EINTR) lose_contact();
  if (const int moved = fcntl(channel, F_DUPFD_CLOEXEC, kLeastDescriptor); moved >= 0) {
    close(channel);
    channel = moved;
  }
  struct stat made;
  fstat(channel, &made);
  channel_inode = made.st_ino;
  Message().print(own_case).ask(KM_JOIN);
}

// Memory that cannot be read goes out as zeros: a damaged code object may claim any size.
void send_all(const void* data, u64 size) {
  static const u8 zeros[4096] = {};
  bool readable = true;
  for (u64 done = 0; done < size;) {
    const i64 sent = readable ? send(channel, static_cast<const u8*>(data) + done, size - done, MSG_NOSIGNAL)
                              : send(channel, zeros, min(size - done, sizeof zeros), MSG_NOSIGNAL);
    if (sent >= 0)
      done += sent;
    else if (errno == EFAULT)
      readable = false;
    else if (errno != EINTR)
      lose_contact();
  }
}

void receive_all(void* data, u64 size) {
  for (u64 done = 0; done < size;) {
    const i64 got = recv(channel, static_cast<u8*>(data) + done, size - done, 0);
    if (got > 0)
      done += got;
    else if (!got || errno != EINTR)
      lose_contact();
  }
}

}  // namespace

void reconnect() {
  if (was_embedded()) return;
  if (is_connected()) close(channel);
  connect_to_server();
}

bool exit_if_abandoned() {
  pollfd server = {channel, POLLRDHUP, 0};
  if (is_connected() && poll(&server, 1, 0) > 0) lose_contact();
  return false;
}

Message& Message::append(const void* data, u64 size) {
  bytes_.insert(bytes_.end(), static_cast<const u8*>(data), static_cast<const u8*>(data) + size);
  return *this;
}

void Message::tell(km_topic topic) {
  if (was_embedded()) {
    if (!converse(topic, bytes_) && topic != KM_SURVEY) lose_contact();
    return;
  }
  if (!is_connected()) connect_to_server();
  const km_question header = {topic, u32(bytes_.size())};
  bytes_.insert(bytes_.begin(), sizeof header, 0);
  poke(bytes_.data(), header);
  send_all(bytes_.data(), bytes_.size());
  bytes_.clear();
}

// Before it answers, the server may ask for parts of this process's memory.
void Message::ask(km_topic topic) {
  tell(topic);
  while (!was_embedded()) {
    km_answer header;
    receive_all(&header, sizeof header);
    if (!header.address) {
      bytes_.resize(header.size);
      return receive_all(bytes_.data(), header.size);
    }
    send_all(reinterpret_cast<const void*>(header.address), header.size);
  }
}
