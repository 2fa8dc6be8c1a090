#include "profiler/measurement_flags.h"

#include <algorithm>
#include <utility>

#include "profiler/flags.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// cutlass_profiler's defaults.
constexpr std::int64_t default_warmup = 10, default_milliseconds = 10, default_minimum = 10;

// "kind[,key:value...]", with cutlass_profiler's defaults: whole numbers, unless `scale` says otherwise.
void read_distribution(std::string_view text, Options& options) {
  const Words parts = split(text, ',');
  if (parts[0] == "identity") refuse("this distribution");
  const std::pair<Distribution, Words> kinds[] = {{Distribution::uniform(-4, 4), {"min", "max", "scale"}},
                                                  {Distribution::gaussian(0, 4), {"mean", "stddev", "scale"}},
                                                  {Distribution::sequential(0, 4), {"start", "delta"}}};
  auto [distribution, keys] = kinds[read_choice(parts[0], {"uniform", "gaussian", "sequential"})];
  const bool uniform = distribution.kind == Distribution::Kind::uniform;
  distribution.fraction_bits = 0;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const Words pair = split(part == "integer" ? "scale:0" : part, ':');
    if (is_spelled(pair[0], "pnzA|pnzB|pnzC")) refuse("a share of zeros");
    const std::size_t key = read_choice(pair[0], keys);
    if (pair.size() != 2) fail(Status::invalid_argument, "'{}' needs one value; write {}:VALUE", part, pair[0]);
    if (keys[key] == "scale") {
      distribution.fraction_bits = static_cast<int>(read_integer(pair[1], -1, 30));
    } else {
      (key == 0 ? distribution.first : distribution.second) = read_number(pair[1]);
    }
  }
  if (distribution.kind != Distribution::Kind::sequential && distribution.second < (uniform ? distribution.first : 0))
    fail(Status::invalid_argument, "{} is {}; it must be at least {}", keys[1], distribution.second,
         uniform ? "min" : "0");
  options.data.values = distribution;
}

void read_peers(std::string_view text, Options& options) {
  const peers::Peer* const known[] = {&peers::cublas, &peers::cudnn, &peers::openblas};
  Words names;
  for (const peers::Peer* peer : known) names.push_back(peer->flag_value);
  for (const std::string_view name : split(text, ',')) {
    const peers::Peer* peer = known[read_choice(name, names)];
    if (std::ranges::count(options.peers, peer) == 0) options.peers.push_back(peer);
  }
}

// Whether Stiletto is among them.
bool read_providers(std::string_view text) {
  const Words providers = {"stiletto|cutlass|CUTLASS", "cublas|cuBLAS", "cudnn|cuDNN", "host|reference_host",
                           "device|reference_device"};
  bool has_ours = false;
  for (const std::string_view name : split(text, ',')) has_ours |= read_choice(name, providers) == 0;
  return has_ours;
}

void read_mode(std::string_view text, Options& options) {
  const Words modes = {"profile|Profile", "dry_run|dry|Dry run|dry run", "enumerate|Enumerate", "trace|Trace"};
  options.mode = static_cast<Mode>(read_choice(text, modes));
}

template <std::optional<std::int64_t> IterationFlags::* Count>
void read_iterations(std::string_view text, Options& options) {
  options.iterations.*Count = read_count(text);
}

constexpr Flag measurement_table[] = {
    {"compare", "cublas,cudnn,openblas", "Verify and time this peer too, on a GPU or on the CPU", read_peers},
    {"providers", "NAMES", "For scripts: it must name stiletto or cutlass; only --compare adds peers",
     [](std::string_view text, Options& /*options*/) {
       if (!read_providers(text))
         fail(Status::invalid_argument, "nothing would run; add stiletto, and name peers in --compare");
     }},
    {"mode", "NAME", "profile; dry_run or enumerate, which only list kernels; trace, which does not time", read_mode},
    {"candidates", "COUNT", "For 'stiletto tune': race this many of the best predicted plans; 24 by default",
     [](std::string_view text, Options& options) { options.candidate_count = read_integer(text, 1); }},
    {"dist", "KIND[,KEY:VALUE...]",
     "uniform (min, max, scale), gaussian (mean, stddev, scale), sequential (start, delta)", read_distribution},
    {"seed", "NUMBER", "Of the data; 2019 by default",
     [](std::string_view text, Options& options) { options.data.seed = read_integer(text); }},
    {"verification-enabled", "", "Check each result against float64; on by default",
     read_switch<&Options::verification>},
    {"verification-providers", "NAMES", "For scripts: float64 stands in for whichever are named",
     [](std::string_view text, Options& /*options*/) { read_providers(text); }},
    {"quick-verification", "", "Check a sample of a tall result's rows, once, and no peer",
     read_switch<&Options::quick_verification>},
    {"save-workspace", "WHEN", "Write the tensors and the expected outputs: never, incorrect or always",
     [](std::string_view text, Options& options) {
       options.saving = static_cast<Saving>(read_choice(text, {"never|Never", "incorrect|Incorrect", "always|Always"}));
     }},
    {"profiling-enabled", "", "Time each kernel that is not wrong; on by default", read_switch<&Options::profiling>},
    {"rounds", "COUNT", "Take the median of this many measurements; 9 by default",
     [](std::string_view text, Options& options) { options.iterations.rounds = read_integer(text, 1, 1'000'000); }},
    {"profiling-iterations", "COUNT", "Time this many launches once, in place of several rounds",
     read_iterations<&IterationFlags::timed>},
    {"profiling-duration", "MS", "Or as many as take this long", read_iterations<&IterationFlags::milliseconds>},
    {"min-iterations", "COUNT", "But at least this many", read_iterations<&IterationFlags::minimum>},
    {"warmup-iterations", "COUNT", "Untimed launches before the timed ones", read_iterations<&IterationFlags::warmup>},
    {"sleep-duration", "MS", "The GPU's pause before them; 15 by default",
     read_iterations<&IterationFlags::pause_milliseconds>},
    {"workspace-count", "COUNT", "Copies of the tensors to rotate through; 0 is enough to leave the GPU's cache",
     [](std::string_view text, Options& options) { options.data.copy_count = read_count(text, 65536); }},
};

}  // namespace

std::span<const Flag> measurement_flags() { return measurement_table; }

TimingOptions MeasurementFlags::timing() const {
  TimingOptions result{.warmup_launches = iterations.warmup};
  result.rounds = static_cast<int>(iterations.rounds.value_or(result.rounds));
  if (iterations.pause_milliseconds) result.pause_seconds = 1e-3 * static_cast<double>(*iterations.pause_milliseconds);
  if (!iterations.timed && !iterations.milliseconds && !iterations.minimum) return result;

  // Whoever counts launches expects cutlass_profiler's method: one warm-up and one measurement.
  result.rounds = static_cast<int>(iterations.rounds.value_or(1));
  result.warmup_launches = iterations.warmup.value_or(default_warmup);
  result.turn_seconds = 1e-3 * static_cast<double>(iterations.milliseconds.value_or(default_milliseconds));
  result.min_launches = iterations.minimum.value_or(default_minimum);
  if (iterations.timed.value_or(0) > 0) result.launches = iterations.timed;
  return result;
}

void check_measurement_flags(const Options& options) {
  if (options.saving == Saving::incorrect && !options.verification)
    fail(Status::invalid_argument, "--save-workspace=incorrect needs verification; leave out --verification-enabled");
  if (options.saving != Saving::never && (!options.launches() || options.explain != Explain::no))
    fail(Status::invalid_argument, "--save-workspace saves what has run; leave out --explain and --mode");
}

}  // namespace stiletto::profiler
