// What a command line asks of the profiler. Options point into its words, which must outlive them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "peers/peer.h"
#include "profiler/kernel_filter.h"
#include "profiler/operations.h"
#include "profiler/sweep.h"
#include "profiler/text.h"
#include "profiler/timing.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

enum class Mode { profile, dry_run, enumerate, trace };

enum class Explain { no, for_this_machine, for_h100 };

enum class Saving { never, incorrect, always };

struct IterationFlags {
  std::optional<std::int64_t> warmup, timed, milliseconds, minimum, pause_milliseconds, rounds;
};

struct EpilogueOptions {
  std::string text;
  Words inputs;  // As --input has them, because their sizes follow from each problem's.
};

struct Tag {
  std::string_view column, value;
};

struct Options {
  Words words;
  bool help = false, version = false;

  const OperationKind* operation = nullptr;  // Null: each one that takes all the given arguments.
  GivenArguments arguments;
  std::vector<Shape> shapes;
  EpilogueOptions epilogue;
  KernelFilter filter;
  PlanOptions planning;
  std::vector<const peers::Peer*> peers;

  Mode mode = Mode::profile;
  Explain explain = Explain::no;
  std::string_view kernel_folder;
  std::optional<std::size_t> candidate_count;
  WorkloadOptions data;
  bool verification = true, profiling = true, quick_verification = false;
  Saving saving = Saving::never;
  IterationFlags iterations;

  std::string_view csv_path, json_path, junit_path;
  bool append = false, verbose = true, announces_kernels = false;
  std::vector<Tag> tags;

  bool launches() const { return mode == Mode::profile || mode == Mode::trace; }
  bool times() const { return mode == Mode::profile && profiling; }
  Case describe(const OperationKind& kind, Settings& settings) const;  // With all of its options for the planner.
  TimingOptions timing() const;
  std::vector<Sweep> sweeps() const;
};

// Throws for any word that it cannot honour.
Options parse_command_line(const Words& words);

}  // namespace stiletto::profiler
