// A run under mpirun or Slurm. Rank 0 coordinates, and every rank has a worker.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "profiler/mpi/module.h"
#include "profiler/sweeps/job.h"
#include "profiler/sweeps/lane.h"

namespace stiletto::profiler {

struct Launcher {
  std::string_view variable;  // That gave it away.
  int rank_count;
};

std::optional<Launcher> launcher_of_several_ranks();

// By rank.
std::vector<Seat> seats_for(std::span<const Hello> ranks);

class Ranks {
 public:
  // Starts MPI. Throws Status::unavailable if this program has none, or one that the launcher does not know.
  explicit Ranks(const Launcher& launcher);
  // Rank 0 dismisses the others, whatever they are doing.
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  bool is_first() const { return rank_ == 0; }

  // On rank 0: adds a lane for each other rank, and seats them all. Throws if they have not the same job.
  std::vector<Seat> gather(const Job& job, std::vector<std::unique_ptr<Lane>>& lanes) const;

  // On the others: passes requests to their one lane until they are dismissed.
  void serve(const Job& job, Lanes lanes) const;

 private:
  const MpiModule& mpi_;
  int rank_ = 0, count_ = 0;
};

}  // namespace stiletto::profiler
