#include "profiler/sweeps/ranks.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <system_error>

#include "profiler/help.h"
#include "profiler/sweeps/serialisation.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto::profiler {
namespace {

// Open MPI; MPICH and its kin; srun. SLURM_NTASKS would not do: a batch script has it, and runs only once.
constexpr std::array rank_count_variables = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE",
                                             "SLURM_STEP_NUM_TASKS"};

// No message is empty but the one that ends a conversation, which the other side returns.
constexpr std::string_view farewell = "";

const MpiModule& load_mpi(const Launcher& launcher) {
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  std::string obstacle = "this program was built without MPI";
  for (const char* place : {"stiletto_mpi.so", "../lib/stiletto/stiletto_mpi.so"}) {
    if (!std::filesystem::exists(folder / place, ignored)) continue;
    // Open MPI's own plug-ins look for its symbols among the global ones.
    if (void* library = dlopen((folder / place).c_str(), RTLD_NOW | RTLD_GLOBAL))
      if (const void* module = dlsym(library, "stiletto_mpi")) return *static_cast<const MpiModule*>(module);
    obstacle = fmt::format("MPI cannot be loaded ({})", dlerror());
  }
  fail(Status::unavailable,
       "{} ranks were started, but {}; build it where MPI is installed, or start one process and use --devices. For "
       "independent runs, unset {}",
       launcher.rank_count, obstacle, launcher.variable);
}

void send_to(const MpiModule& mpi, int rank, std::string_view message) {
  mpi.send(rank, message.data(), static_cast<int>(message.size()));
}

std::optional<std::string> receive_from(const MpiModule& mpi, int rank) {
  const int size = mpi.waiting_bytes(rank);
  if (size < 0) return std::nullopt;
  std::string message(size, '\0');
  mpi.receive(rank, message.data(), size);
  return message;
}

// MPI's own way to wait keeps a core busy.
std::string wait_for(const MpiModule& mpi, int rank) {
  for (const auto start = std::chrono::steady_clock::now();; wait_for_news({}, start, /*must_ask=*/true))
    if (std::optional<std::string> message = receive_from(mpi, rank)) return std::move(*message);
}

Hello introduce_this_rank(const Job& job) {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  Hello hello = {.host = host.data(), .program = std::string(version_text()), .identity = job.identity()};
  hello.identity.push_back(std::to_string(job.size()));
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  for (int core = 0; core < CPU_SETSIZE; ++core)
    if (!is_known || CPU_ISSET(core, &allowed)) hello.cores.push_back(core);
  return hello;
}

class RankLane : public Lane {
 public:
  RankLane(const MpiModule& mpi, int rank, std::string host) : mpi_(mpi), rank_(rank), host_(std::move(host)) {}

  void send(const Request& request) override { send_to(mpi_, rank_, serialise(request)); }

  std::optional<Reply> receive() override {
    const std::optional<std::string> message = receive_from(mpi_, rank_);
    if (!message) return std::nullopt;
    auto reply = deserialise<Reply>(*message);
    if (auto* fatal = std::get_if<Fatal>(&reply))
      fatal->message = fmt::format("rank {} on {}: {}", rank_, host_, fatal->message);
    return reply;
  }

 private:
  const MpiModule& mpi_;
  int rank_;
  std::string host_;
};

}  // namespace

std::optional<Launcher> launcher_of_several_ranks() {
  for (const char* variable : rank_count_variables) {
    const std::optional<std::string_view> text = environment_variable(variable);
    if (!text) continue;
    const int count = number_in<int>(*text).value_or(0);
    // The first one decides, since mpirun may itself run in a step of Slurm's.
    return count > 1 ? std::optional(Launcher{variable, count}) : std::nullopt;
  }
  return std::nullopt;
}

std::vector<Seat> seats_for(std::span<const Hello> ranks) {
  std::map<std::string_view, std::vector<std::size_t>> machines;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) machines[ranks[rank].host].push_back(rank);
  std::vector<Seat> seats(ranks.size());
  for (const auto& [host, neighbours] : machines) {
    for (int index = 0; const std::size_t rank : neighbours) {
      const std::vector<int>& cores = ranks[rank].cores;
      const auto sharers = std::ranges::count_if(neighbours, [&](std::size_t other) {
        return std::ranges::find_first_of(cores, ranks[other].cores) != cores.end();
      });
      seats[rank] = {index++, static_cast<int>(neighbours.size()), static_cast<int>(sharers)};
    }
  }
  return seats;
}

Ranks::Ranks(const Launcher& launcher) : mpi_(load_mpi(launcher)) {
  mpi_.start(&rank_, &count_);
  if (count_ > 1) return;
  mpi_.end();
  fail(Status::unavailable,
       "{} is {}, but MPI finds this process alone; use the launcher of the MPI that it was built with, or srun "
       "--mpi=pmix. For independent runs, unset {}",
       launcher.variable, launcher.rank_count, launcher.variable);
}

// Another rank that fails just exits, which makes the launcher end them all.
Ranks::~Ranks() {
  if (!is_first()) return;
  for (int rank = 1; rank < count_; ++rank) send_to(mpi_, rank, farewell);
  for (int rank = 1; rank < count_; ++rank)
    while (wait_for(mpi_, rank) != farewell) continue;
  mpi_.end();
}

std::vector<Seat> Ranks::gather(const Job& job, std::vector<std::unique_ptr<Lane>>& lanes) const {
  std::vector<Hello> ranks = {introduce_this_rank(job)};
  for (int rank = 1; rank < count_; ++rank) {
    const Hello& other = ranks.emplace_back(deserialise<Hello>(wait_for(mpi_, rank)));
    if (other.program != ranks.front().program || other.identity != ranks.front().identity)
      fail(Status::invalid_argument,
           "rank {} on {} differs from rank 0 in its version, its flags or an input file; give all ranks the same",
           rank, other.host);
    lanes.push_back(std::make_unique<RankLane>(mpi_, rank, other.host));
  }
  return seats_for(ranks);
}

void Ranks::serve(const Job& job, Lanes lanes) const {
  Lane& lane = *lanes.front();
  send_to(mpi_, 0, serialise(introduce_this_rank(job)));
  for (auto last_news = std::chrono::steady_clock::now();; wait_for_news(lanes, last_news, /*must_ask=*/true)) {
    if (const std::optional<std::string> message = receive_from(mpi_, 0)) {
      if (*message == farewell) break;
      lane.send(deserialise<Request>(*message));
    }
    if (const std::optional<Reply> reply = lane.receive()) {
      send_to(mpi_, 0, serialise(*reply));
      last_news = std::chrono::steady_clock::now();
    }
  }
  send_to(mpi_, 0, farewell);
  mpi_.end();
}

}  // namespace stiletto::profiler
