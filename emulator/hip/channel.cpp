#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace {

constexpr char kAddressVariable[] = "_KERNELMATRIX_SERVER";
// Out of the way of the numbers that shells and programs count on.
constexpr int kLeastDescriptor = 200;

int channel = -1;
ino_t channel_inode;

// Going on would let the program pass unchecked.
[[noreturn]] void lose_contact() {
  fputs("kernelmatrix: this process cannot reach the `kernelmatrix run` that its HIP runtime needs\n",
        stderr);
  _exit(1);
}

// Some programs close every descriptor, and may have the number again for a file of their own.
bool is_connected() {
  struct stat found;
  return channel >= 0 && !fstat(channel, &found) && S_ISSOCK(found.st_mode) && found.st_ino == channel_inode;
}

void connect_to_server() {
  const char* const name = getenv(kAddressVariable);
  static sockaddr_un address;  // kept, since the program may clear its environment
  if (name) snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
  address.sun_family = AF_UNIX;
  const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
  channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  while (connect(channel, reinterpret_cast<sockaddr*>(&address), size))
    if (errno != EINTR) lose_contact();
  if (const int moved = fcntl(channel, F_DUPFD_CLOEXEC, kLeastDescriptor); moved >= 0) {
    close(channel);
    channel = moved;
  }
  struct stat made;
  fstat(channel, &made);
  channel_inode = made.st_ino;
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

void forget_channel() {
  if (is_connected()) close(channel);
  channel = -1;
}

void Message::tell(Topic topic) {
  if (!is_connected()) connect_to_server();
  const u32 header[] = {u32(topic), u32(bytes_.size)};
  bytes_.extend(sizeof header);
  memmove(bytes_.items + sizeof header, bytes_.items, header[1]);
  memcpy(bytes_.items, header, sizeof header);
  send_all(bytes_.items, bytes_.size);
  bytes_.size = 0;
}

// Before it answers, the server may ask for parts of this process's memory.
void Message::ask(Topic topic) {
  tell(topic);
  while (true) {
    struct {
      u64 address, size;
    } header;
    receive_all(&header, sizeof header);
    if (!header.address) return receive_all(bytes_.extend(header.size), header.size);
    send_all(reinterpret_cast<const void*>(header.address), header.size);
  }
}
