// All that the profiler needs of MPI. It is a library of its own, stiletto_mpi.so, which is loaded only on several
// ranks, so the program starts quickly and runs where no MPI is installed. A failure of MPI ends all ranks.
#pragma once

namespace stiletto::profiler {

// The library exports one, named stiletto_mpi.
struct MpiModule {
  void (*start)(int* rank, int* rank_count);
  void (*end)();
  void (*send)(int rank, const char* bytes, int count);
  int (*waiting_bytes)(int rank);  // Of its next message; negative if none has come.
  void (*receive)(int rank, char* bytes, int count);
};

}  // namespace stiletto::profiler
