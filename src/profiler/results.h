// What was found out about one problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/operations.h"
#include "profiler/timing.h"
#include "stiletto/planning.h"

namespace stiletto::profiler {

enum class Disposition {
  passed,
  not_verified,
  not_run,
  incorrect,
  failed,
  not_supported,
  out_of_memory,
  invalid_problem
};

struct DispositionNames {
  std::string_view name;
  std::string_view csv_disposition, csv_status;  // In cutlass_profiler's terms.
};

inline constexpr DispositionNames disposition_names[] = {
    {"passed", "passed", "success"},         {"not_verified", "not_verified", "success"},
    {"not_run", "not_run", "success"},       {"incorrect", "incorrect", "success"},
    {"failed", "failed", "internal"},        {"not_supported", "not_supported", "not_supported"},
    {"out_of_memory", "failed", "internal"}, {"invalid_problem", "invalid_problem", "invalid_problem"},
};

constexpr DispositionNames names_of(Disposition disposition) {
  return disposition_names[static_cast<int>(disposition)];
}

inline constexpr std::string_view our_provider = "stiletto";

struct ReferenceCheck {
  std::string name;  // "reference_device" or "reference_host".
  Disposition disposition = Disposition::not_run;
};

// One kernel, ours or a peer's.
struct Row {
  std::string_view provider = our_provider;
  std::string kernel;
  std::optional<KernelDescription> description = {};
  Disposition disposition = Disposition::not_run;
  std::string note = {};            // What went wrong, or what a peer left out.
  std::string verification = {};    // The verifier's summary.
  std::string saved_to = {};        // The folder of its tensors.
  std::string repeat_command = {};  // For a kernel of ours that is wrong or failed.
  std::optional<Timing> timing = {};
  std::optional<double> speedup = {};           // Of our kernel over the fastest peer.
  std::string asked_as = {};                    // The name or pattern of CUTLASS's that selected the kernel.
  std::vector<ReferenceCheck> references = {};  // Those that ran.
  std::vector<std::string> saved_files = {};    // In cutlass_profiler's format.

  bool is_ours() const { return provider == our_provider; }
  bool ran_well() const { return disposition == Disposition::passed || disposition == Disposition::not_verified; }
};

// What `stiletto tune` stored.
struct TuningResult {
  std::size_t row = 0;
  std::string variant;
  std::string record = {};               // Its path.
  std::optional<double> gain = {};       // The time of the planner's choice over this one's.
  std::optional<double> mean_gain = {};  // Geometric, over the problems so far.
  std::string device = {}, key = {};     // As a record has them.
};

struct ProblemResult {
  const OperationKind* operation = nullptr;
  std::int64_t number = 0;  // In its sweep, from 1.
  Settings settings{};
  std::string device = {};
  std::int64_t bytes = 0, flops = 0;
  std::optional<double> limit_seconds = {};
  std::vector<Row> rows = {};
  std::optional<TuningResult> tuning = {};
  double peak_flops_per_second = 0, peak_bytes_per_second = 0;  // 0 where there is no limit.

  std::optional<double> share_of_limit(const Row& row) const {
    if (!limit_seconds || !row.timing) return std::nullopt;
    return *limit_seconds / row.timing->median;
  }
};

// Somewhere for results to go. What was added is there even if the process is then killed.
class Report {
 public:
  virtual ~Report() = default;
  virtual void add(const ProblemResult& result) = 0;
  virtual void progress(std::int64_t /*done*/, std::int64_t /*total*/) {}  // In problems, with or without rows.
  virtual void finish() {}
};

}  // namespace stiletto::profiler
