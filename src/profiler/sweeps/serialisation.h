// Messages as bytes, for workers, MPI ranks and the journal alike. A change of form is a new version of the journal.
#pragma once

#include <string>
#include <string_view>

namespace stiletto::profiler {

// For Request, Reply, Hello, JournalHead and JournalEntry.
template <class Message>
std::string serialise(const Message& message);

// Throws Status::io_failed unless the bytes are one whole message.
template <class Message>
Message deserialise(std::string_view bytes);

}  // namespace stiletto::profiler
