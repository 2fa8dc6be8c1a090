#include "profiler/measurement_flags.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "profiler/flags.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// cutlass_profiler's defaults.
constexpr std::int64_t default_warmup = 10, default_milliseconds = 10, default_minimum = 10;
constexpr double default_epsilon = 0.05, default_nonzero_floor = 1.0 / 256;

constexpr double settled_spread = 0.02;

double read_amount(std::string_view text, double max = std::numeric_limits<double>::max()) {
  const double amount = read_number(text);
  if (amount < 0) fail(Status::invalid_argument, "{} is negative; use 0 or more", text);
  if (amount > max) fail(Status::invalid_argument, "{} is too large; use at most {}", text, max);
  return amount;
}

// "kind[,key:value...]", with cutlass_profiler's defaults: whole numbers, unless `scale` says otherwise.
void read_distribution(std::string_view text, Options& options) {
  const Words parts = split(text, ',');
  const std::pair<Distribution, Words> kinds[] = {
      {Distribution::uniform(-4, 4), {"scale", "min", "max", "pnzA", "pnzB", "pnzC"}},
      {Distribution::gaussian(0, 4), {"scale", "mean", "stddev", "pnzA", "pnzB", "pnzC"}},
      {Distribution::sequential(0, 4), {"scale", "start", "delta"}},
      {Distribution::identity(), {"scale"}}};
  auto [distribution, keys] = kinds[read_choice(parts[0], {"uniform", "gaussian", "sequential", "identity"})];
  options.data.nonzero_shares = {1, 1, 1};
  const bool uniform = distribution.kind == Distribution::Kind::uniform;
  distribution.fraction_bits = 0;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const Words pair = split(part == "integer" ? "scale:0" : part, ':');
    const std::size_t key = read_choice(pair[0], keys);
    if (pair.size() != 2) fail(Status::invalid_argument, "'{}' needs one value; write {}:VALUE", part, pair[0]);
    if (keys[key] == "scale") {
      distribution.fraction_bits = static_cast<int>(read_integer(pair[1], -1, 30));
    } else if (keys[key].starts_with("pnz")) {
      options.data.nonzero_shares[keys[key].back() - 'A'] = read_amount(pair[1], 1);
    } else {
      (key == 1 ? distribution.first : distribution.second) = read_number(pair[1]);
    }
  }
  if (distribution.kind != Distribution::Kind::sequential && distribution.second < (uniform ? distribution.first : 0))
    fail(Status::invalid_argument, "{} is {}; it must be at least {}", keys[2], distribution.second,
         uniform ? "min" : "0");
  options.data.values = distribution;
}

void read_peers(std::string_view text, Options& options) {
  Words names;
  for (const peers::Peer* peer : peers::all) names.push_back(peer->flag_value);
  for (const std::string_view name : split(text, ',')) {
    const peers::Peer* peer = peers::all[read_choice(name, names)];
    if (std::ranges::count(options.peers, peer) == 0) options.peers.push_back(peer);
  }
}

enum class Provider { ours, cublas, cudnn, host, device, none };

std::vector<Provider> read_provider_list(std::string_view text) {
  const Words names = {"stiletto|cutlass|CUTLASS", "cublas|cuBLAS",           "cudnn|cuDNN",
                       "host|reference_host",      "device|reference_device", "none|None"};
  std::vector<Provider> providers;
  for (const std::string_view name : split(text, ','))
    providers.push_back(static_cast<Provider>(read_choice(name, names)));
  return providers;
}

void read_providers(std::string_view text, Options& options) {
  const bool has_ours = std::ranges::count(read_provider_list(text), Provider::ours) > 0;
  options.providers_include_ours = has_ours || options.providers_include_ours.value_or(false);
}

// Float64 on the device stands in for cuBLAS and cuDNN, whose results are no better than ours.
void read_references(std::string_view text, Options& options) {
  References references = options.references.value_or(References{});
  for (const Provider provider : read_provider_list(text)) {
    references.on_host |= provider == Provider::host;
    references.on_device |= provider == Provider::device || provider == Provider::cublas || provider == Provider::cudnn;
  }
  options.references = references;
}

template <double Tolerance::* Limit>
void read_tolerance(std::string_view text, Options& options) {
  Tolerance tolerance = options.tolerance.value_or(Tolerance::relative(default_epsilon, default_nonzero_floor));
  tolerance.*Limit = read_amount(text);
  options.tolerance = tolerance;
}

void read_library_mode(std::string_view text, Options& /*options*/) {
  read_choice(text, {"default|Default", "matching|Matching", "best|Best"});
}

void read_library_algorithms(std::string_view text, Options& options) {
  for (const std::string_view item : split(text, ',')) {
    if (item.find_first_of("-0123456789") == 0) {
      read_integer(item);
    } else {
      read_library_mode(item, options);
    }
  }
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
    {"providers", "NAMES", "For scripts: it must name stiletto or cutlass; only --compare adds peers", read_providers},
    {"mode", "NAME", "profile; dry_run or enumerate, which only list kernels; trace, which launches once", read_mode},
    {"dist", "KIND[,KEY:VALUE...]",
     "uniform (min, max), gaussian (mean, stddev), both with scale, pnzA, pnzB, pnzC; sequential (start, delta); "
     "identity",
     read_distribution},
    {"seed", "NUMBER", "Of the data; 2019 by default",
     [](std::string_view text, Options& options) { options.data.seed = read_integer(text); }},
    {"initialization-enabled", "", "Fill the inputs, which are otherwise zeros; on by default",
     read_switch<&Options::initialization>},
    {"initialization-provider", "device|host", "Where they are filled; the values are the same",
     [](std::string_view text, Options& options) {
       options.data.fills_on_host = read_choice(text, {"device|reference_device", "host|reference_host"}) == 1;
     }},
    {"verification-enabled", "", "Check each result against float64; on by default",
     read_switch<&Options::verification>},
    {"verification-providers", "NAMES", "Where float64 is computed: device (also for cublas and cudnn), host or none",
     read_references},
    {"verification-required", "", "A kernel that was not checked has failed",
     read_switch<&Options::demands_verification>},
    {"epsilon", "NUMBER", "Also hold results to this relative tolerance; it cannot loosen the check",
     read_tolerance<&Tolerance::epsilon>},
    {"nonzero-floor", "NUMBER", "Below this size that tolerance is absolute; 1/256 by default",
     read_tolerance<&Tolerance::nonzero_floor>},
    {"quick-verification", "", "Check a sample of a tall result's rows, once, and no peer",
     read_switch<&Options::quick_verification>},
    {"save-workspace", "WHEN", "Write the tensors and the expected outputs: never, incorrect or always",
     [](std::string_view text, Options& options) {
       options.saving = static_cast<Saving>(read_choice(text, {"never|Never", "incorrect|Incorrect", "always|Always"}));
     }},
    {"profiling-enabled", "", "Time each kernel that is not wrong; on by default", read_switch<&Options::profiling>},
    {"error-if-nothing-is-profiled", "", "Exit with 1 if a problem timed no kernel",
     read_switch<&Options::demands_timing>},
    {"rounds", "COUNT", "Take the median of this many measurements; by default 9, or fewer that agree",
     [](std::string_view text, Options& options) { options.iterations.rounds = read_integer(text, 1, 1'000'000); }},
    {"profiling-iterations", "COUNT", "Time this many launches once, in place of several rounds",
     read_iterations<&IterationFlags::timed>},
    {"profiling-duration", "MS", "Or as many as take this long", read_iterations<&IterationFlags::milliseconds>},
    {"min-iterations", "COUNT", "But at least this many", read_iterations<&IterationFlags::minimum>},
    {"warmup-iterations", "COUNT", "Untimed launches before the timed ones", read_iterations<&IterationFlags::warmup>},
    {"sleep-duration", "MS", "The pause before them; by default 15 on a GPU",
     read_iterations<&IterationFlags::pause_milliseconds>},
    {"workspace-count", "COUNT", "Copies of the tensors to rotate through; 0 is enough to leave the GPU's cache",
     [](std::string_view text, Options& options) { options.data.copy_count = read_count(text, 65536); }},
    {"llc-capacity", "KIB", "The size of that cache; 0 turns the rotation off",
     [](std::string_view text, Options& options) { options.data.cache_bytes = 1024 * read_integer(text, 0, 1 << 30); }},
    {"use-cuda-graphs", "", "Time replays of a CUDA graph, not launches from the host; on by default",
     read_switch<&Options::uses_graphs>},
    {"enable-best-kernel-for-fixed-shape", "", "Race each problem's plans, and report only the fastest",
     read_switch<&Options::finds_best_plan>},
    {"enable-kernel-performance-search", "", "The same, also over cubes from 1024 to 8192",
     read_switch<&Options::finds_best_size>},
    {"candidates", "COUNT", "For those and 'stiletto tune': race this many of the best predicted plans; 24 by default",
     [](std::string_view text, Options& options) { options.candidate_count = read_integer(text, 1); }},
    {"report-not-run", "", "No effect, as in cutlass_profiler",
     [](std::string_view text, Options& /*options*/) { read_boolean(text); }},
    {"library-algo-mode", "NAME", "No effect, as in cutlass_profiler", read_library_mode},
    {"library-algos", "LIST", "No effect, as in cutlass_profiler", read_library_algorithms},
};

}  // namespace

std::span<const Flag> measurement_flags() { return measurement_table; }

// Under a tracer, ours is then the only kernel that the GPU runs.
WorkloadOptions MeasurementFlags::workload_options() const {
  WorkloadOptions result = data;
  result.fills_on_host |= mode == Mode::trace;
  if (initialization) return result;
  result.values = Distribution::constant(0);
  result.nonzero_shares = {1, 1, 1};
  return result;
}

std::vector<Device> MeasurementFlags::references_for(Device device) const {
  if (!verifies()) return {};
  const References wanted = references.value_or(References{.on_device = true});
  if (!device.is_cuda() || mode == Mode::trace || !wanted.on_device) return {Device::host()};
  return wanted.on_host ? std::vector{device, Device::host()} : std::vector{device};
}

TimingOptions MeasurementFlags::timing() const {
  TimingOptions result{.settled_spread = iterations.rounds ? 0 : settled_spread,
                       .pauses_on_host = iterations.pause_milliseconds.has_value(),
                       .uses_graphs = uses_graphs,
                       .warmup_launches = iterations.warmup};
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
  if (!options.providers_include_ours.value_or(true))
    fail(Status::invalid_argument, "--providers: nothing would run; add stiletto, and name peers in --compare");
  if (options.saving == Saving::incorrect && !options.verifies())
    fail(
        Status::invalid_argument,
        "--save-workspace=incorrect needs verification; leave out --verification-enabled and --verification-providers");
  if (options.saving != Saving::never && options.explain != Explain::no)
    fail(Status::invalid_argument, "--save-workspace saves what has run; leave out --explain");
}

}  // namespace stiletto::profiler
