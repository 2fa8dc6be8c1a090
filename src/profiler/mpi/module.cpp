#include "profiler/mpi/module.h"

#include <mpi.h>

namespace {

constexpr int tag = 0;

void start(int* rank, int* rank_count) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  MPI_Comm_size(MPI_COMM_WORLD, rank_count);
}

void end() { MPI_Finalize(); }

void send_bytes(int rank, const char* bytes, int count) { MPI_Send(bytes, count, MPI_BYTE, rank, tag, MPI_COMM_WORLD); }

int waiting_bytes(int rank) {
  int has_come = 0, count = -1;
  MPI_Status status;
  // A probe may look first and only then take in what has arrived.
  for (int look = 0; look < 2 && has_come == 0; ++look) MPI_Iprobe(rank, tag, MPI_COMM_WORLD, &has_come, &status);
  if (has_come != 0) MPI_Get_count(&status, MPI_BYTE, &count);
  return count;
}

void receive_bytes(int rank, char* bytes, int count) {
  MPI_Recv(bytes, count, MPI_BYTE, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

}  // namespace

extern "C" const stiletto::profiler::MpiModule stiletto_mpi = {start, end, send_bytes, waiting_bytes, receive_bytes};
