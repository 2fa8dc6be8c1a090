#include "profiler/flags.h"

#include <algorithm>
#include <utility>

#include "profiler/input_flag.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view lacking_flags =
    "device-info|devices|device|compute-capability|llc-capacity|kernels-file|testlist-file|use-cuda-graphs|"
    "error-if-nothing-is-profiled|initialization|initialization-enabled|initialization-provider|allocations|clock|"
    "enable-best-kernel-for-fixed-shape|enable-kernel-performance-search|verification-required|"
    "epsilon|nonzero-floor|sort-results|sort-results-flops-per-sec|"
    "sort-results-flops-per-byte|report-not-run|library-algo-mode|library-algos|"
    "op_class|opcode-class|stages|threadblock-stages|min_cc|max_cc|minimum-compute-capability|"
    "maximum-compute-capability|error-on-no-match";
// Each of these ends in m, n or k.
constexpr std::string_view lacking_shape_flags =
    "cta_|threadblock-shape::|warps_|warp-count::|inst_|instruction-shape::|cluster_|cluster-shape::|"
    "cluster-shape-fallback::";

int read_count(std::string_view text, int max = 1'000'000) { return static_cast<int>(read_integer(text, 0, max)); }

void read_patterns(std::string_view text, Words& patterns) {
  for (const std::string_view pattern : split(text, ',')) {
    if (pattern.empty()) fail(Status::invalid_argument, "a pattern is empty; write * to match every kernel");
    patterns.push_back(pattern);
  }
}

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

void read_epilogue(std::string_view text, Options& options) {
  if (!options.epilogue.text.empty())
    fail(Status::invalid_argument, "an epilogue is already given; a run has one, with ';' between its statements");
  options.epilogue.text = text;
}

void read_input(std::string_view text, Options& options) {
  parse_input_flag(text, 1, 1);  // A fault of its form is the same for every problem.
  options.epilogue.inputs.push_back(text);
}

// "MxNxK,..."
void read_shapes(std::string_view text, Options& options) {
  for (const std::string_view shape : split(text, ',')) options.shapes.push_back(read_shape(shape));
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

void read_tags(std::string_view text, Options& options) {
  for (const std::string_view tag : split(text, ',')) {
    const std::size_t colon = tag.find(':');
    if (colon == 0 || colon == std::string_view::npos)
      fail(Status::invalid_argument, "'{}' is not a tag; write column:value", tag);
    const std::string_view column = tag.substr(0, colon);
    if (std::ranges::count(options.tags, column, &Tag::column) > 0)
      fail(Status::invalid_argument, "the tag '{}' is given twice; rename one", column);
    options.tags.push_back({column, tag.substr(colon + 1)});
  }
}

void read_mode(std::string_view text, Options& options) {
  const Words modes = {"profile|Profile", "dry_run|dry|Dry run|dry run", "enumerate|Enumerate", "trace|Trace"};
  options.mode = static_cast<Mode>(read_choice(text, modes));
}

template <bool Options::* Switch>
void read_switch(std::string_view text, Options& options) {
  options.*Switch = read_boolean(text);
}

template <std::optional<std::int64_t> IterationFlags::* Count>
void read_iterations(std::string_view text, Options& options) {
  options.iterations.*Count = read_count(text);
}

constexpr Flag flags[] = {
    {"operation|function", "NAME", "By default each product that takes the given arguments",
     [](std::string_view text, Options& options) { options.operation = &operation_named(text); }},
    {"shapes", "MxNxK,...", "These sizes, in place of every combination of --m, --n and --k", read_shapes},
    {"epilogue", "TEXT", "Such as 'gelu_tanh(acc + bias)'", read_epilogue},
    {"input", "NAME=TYPE[SHAPE]", "An input of the epilogue, such as bias=bf16[n], x=f32[m,n/2] or p=value",
     read_input},
    {"backend", "NAME", "auto, cuda, cpu or reference",
     [](std::string_view text, Options& options) { options.planning.backend = read_backend(text); }},
    {"kernels|operation_names", "PATTERNS", "Run every kernel that matches, not only the planner's choice",
     [](std::string_view text, Options& options) { read_patterns(text, options.filter.wanted); }},
    {"ignore-kernels", "PATTERNS", "Run every kernel but these",
     [](std::string_view text, Options& options) { read_patterns(text, options.filter.ignored); }},
    {"sm-count", "COUNT", "Use at most this many SMs; 0 is all",
     [](std::string_view text, Options& options) { options.planning.sm_limit = read_count(text); }},
    {"tuned", "", "Use what 'stiletto tune' stored; on by default",
     [](std::string_view text, Options& options) { options.planning.tuned = read_boolean(text); }},
    {"compare", "cublas,cudnn,openblas", "Verify and time this peer too, on a GPU or on the CPU", read_peers},
    {"providers", "NAMES", "For scripts: it must name stiletto or cutlass; only --compare adds peers",
     [](std::string_view text, Options& /*options*/) {
       if (!read_providers(text))
         fail(Status::invalid_argument, "nothing would run; add stiletto, and name peers in --compare");
     }},
    {"mode", "NAME", "profile; dry_run or enumerate, which only list kernels; trace, which does not time", read_mode},
    {"explain", "", "Print the plans in place of running; =h100 plans for that card, as it does without a GPU",
     [](std::string_view text, Options& options) {
       options.explain = static_cast<Explain>(read_choice(text, {"false|0", "true|1", "h100"}));
     }},
    {"save-kernels", "FOLDER", "Write the explained plan's source and PTX, and its epilogue for Graphviz",
     [](std::string_view text, Options& options) { options.kernel_folder = text; }},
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
    {"output", "FILE", "Write FILE.<operation>.csv",
     [](std::string_view text, Options& options) { options.csv_path = text; }},
    {"append", "", "Add to those files", read_switch<&Options::append>},
    {"tags", "COLUMN:VALUE,...", "Constant columns to lead with", read_tags},
    {"json", "FILE", "Write the results as JSON",
     [](std::string_view text, Options& options) { options.json_path = text; }},
    {"junit-output", "FILE", "Write FILE.<operation>.junit.xml",
     [](std::string_view text, Options& options) { options.junit_path = text; }},
    {"print-kernel-before-running", "", "Name each problem's kernels first", read_switch<&Options::announces_kernels>},
    {"verbose", "", "Print the table; on by default", read_switch<&Options::verbose>},
    {"help", "", "Print this, or with --operation that operation's part", read_switch<&Options::help>},
    {"version", "", "Print the version", read_switch<&Options::version>},
};

}  // namespace

std::span<const Flag> all_flags() { return flags; }

bool is_lacking_flag(std::string_view name) {
  if (is_spelled(name, lacking_flags)) return true;
  if (name.ends_with("_fallback")) name = name.substr(0, name.rfind('_'));
  return name.find_last_of("mnk") + 1 == name.size() &&
         is_spelled(name.substr(0, name.size() - 1), lacking_shape_flags);
}

}  // namespace stiletto::profiler
