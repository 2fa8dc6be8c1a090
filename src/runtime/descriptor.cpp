#include "runtime/descriptor.h"

#include <sys/socket.h>

#include <cerrno>

namespace stiletto {

std::size_t Descriptor::write(std::string_view bytes) const {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const std::string_view rest = bytes.substr(done);
    ssize_t count = send(number_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == ENOTSOCK) count = ::write(number_, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) break;
    if (count > 0) done += count;
  }
  return done;
}

}  // namespace stiletto
