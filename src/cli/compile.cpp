#include <algorithm>

#include "cli/commands.h"
#include "library/warming.h"
#include "profiler/group_sizes.h"
#include "profiler/help.h"
#include "profiler/options.h"
#include "profiler/reports/terminal.h"
#include "profiler/tile_arguments.h"
#include "profiler/workload.h"
#include "quantize/checks.h"
#include "quantize/job.h"
#include "runtime/cache.h"
#include "runtime/fail.h"
#include "stiletto/warm_up.h"

namespace stiletto::cli {
namespace {

using profiler::Case;

constexpr std::string_view help = R"(Usage: stiletto compile [--name[=value]...]

Fills the kernel cache with what gemm, apply and the Python package need for a problem with any number of rows from 1
to its M, which is 8192 by default; or only for its M, for a convolution, where a matrix is square, and where groups
have listed or counted rows. It plans for GPU 0, or for an H100 SXM if there is none.

The problems are described as for 'stiletto profile --help': by an operation's arguments, and by --operation (gemm by
default), --shapes, --epilogue, --input, --sm-count and --tuned. Besides:

  --activations=TYPE                Also build the kernel that quantizes A from this type

STILETTO_CACHE names the folder of the cache, and 'stiletto info' shows it.
)";

constexpr std::string_view honoured_flags = "operation|function|shapes|epilogue|input|sm-count|tuned|help|version";

// With so many rows, scales lie as `quantize` gives them.
constexpr std::int64_t example_rows = 4;

struct Job {
  Case example;
  std::optional<std::int64_t> max_m;  // Nothing if the example is the only call.
};

void check_flags(const Words& words) {
  for (const std::string_view word : words) {
    const std::string_view name = profiler::FlagWord(word).name;
    const profiler::Argument* argument = profiler::find_argument(name);
    if (argument != nullptr ? profiler::is_tile_argument(*argument) : !profiler::is_spelled(name, honoured_flags))
      fail(Status::invalid_argument, "{}: compile runs nothing, and takes only flags that describe problems", word);
  }
}

Job job_of(const profiler::Options& options, const profiler::OperationKind& operation, profiler::Settings settings) {
  profiler::Settings as_asked = settings;
  const Case whole = options.describe(operation, as_asked);
  profiler::require_one_product(whole, "compile");
  const GemmProblem& problem = whole.problem();
  const bool is_square =
      problem.a.form.structure != Structure::general || problem.d.form.structure != Structure::general;
  if (is_square || !settings.has("m") || (problem.groups && problem.groups->expected_rows != 0) ||
      !std::holds_alternative<std::int64_t>(as_asked.value("m")))
    return {whole, std::nullopt};
  settings.set("m", example_rows);
  return {options.describe(operation, settings), settings.is_given("m") ? problem.m : default_max_m};
}

// Problems that differ only in M become one.
std::vector<Job> jobs_of(const profiler::Options& options) {
  const profiler::Sweep& sweep = options.sweeps().front();
  std::vector<Job> jobs;
  for (std::int64_t index = 0; index < sweep.size(); ++index) {
    Job job = job_of(options, sweep.operation(), sweep[index]);
    const auto same = std::ranges::find_if(jobs, [&](const Job& other) {
      return other.example.products == job.example.products && other.example.planning == job.example.planning &&
             other.example.beta == job.example.beta && other.example.alpha == job.example.alpha &&
             other.max_m.has_value() == job.max_m.has_value();
    });
    if (same == jobs.end()) {
      jobs.push_back(std::move(job));
    } else {
      same->max_m = std::max(same->max_m, job.max_m);
    }
  }
  return jobs;
}

KernelSource quantizing_kernel(DataType from, const OperandView& a, int compute_capability) {
  if (!a.scales)
    fail(Status::invalid_argument, "--activations: A has no scales; use --operation=blockwise_gemm or --scales");
  const Tensor values(from, a.data.shape);
  quantization::check_values(values, "--activations");
  const quantization::Job job(values, a);
  const std::optional<KernelSource> tiles = quantization::tile_kernel_source({&job, 1}, compute_capability);
  return tiles ? *tiles : quantization::pass_kernel_source(job, quantization::Pass::store_codes, compute_capability);
}

NeededKernels kernels_of(const Job& job, std::optional<DataType> activations, const GpuProperties& card) {
  const GemmProblem& problem = job.example.problem();
  Request request = request_for(problem, job.example.planning);
  request.options.any_m = true;
  const profiler::Workload example(job.example, Device::host(), {.values = Distribution::constant(0)});
  NeededKernels kernels = job.max_m ? kernels_for_any_m(request, example.arguments(), *job.max_m, &card)
                                    : kernels_for_call(request, example.arguments(), card);
  if (activations) {
    const KernelSource source = quantizing_kernel(*activations, example.arguments().a, card.compute_capability);
    kernels[cache_key(source)] = {source};
  }
  return kernels;
}

void compile_all(const std::vector<Job>& jobs, std::optional<DataType> activations) {
  const GpuProperties& card = gpu_count() > 0 ? gpu_properties(0) : h100_properties();
  NeededKernels kernels;
  for (const Job& job : jobs) {
    NeededKernels needed = kernels_of(job, activations, card);
    const GemmProblem& problem = job.example.problem();
    fmt::print("n={}{}, {}: {} kernels\n", problem.n, problem.has_product ? fmt::format(", k={}", problem.k) : "",
               job.max_m ? fmt::format("m from 1 to {}", *job.max_m) : fmt::format("m={}", problem.m), needed.size());
    kernels.merge(needed);
  }
  precompile(kernels);
  // The library would go on with its kernels in memory, which is of no use here.
  for (const auto& [key, kernel] : kernels)
    if (!read_cache_entry(kernel.source))
      fail(Status::io_failed, "cannot write to the cache '{}'; name another folder in STILETTO_CACHE",
           cache_folder().string());
  fmt::print("Built {} of {} kernels for {}; '{}' holds them all\n", compilation_count(), kernels.size(), card.name,
             cache_folder().string());
}

}  // namespace

ExitStatus compile(const Words& words) {
  constexpr std::string_view own_flag = "--activations=";
  std::optional<DataType> activations;
  Words others;
  for (const std::string_view word : words) {
    if (word.starts_with(own_flag)) {
      if (activations) fail(Status::invalid_argument, "--activations is given twice; leave one out");
      activations = parse_data_type(word.substr(own_flag.size()));
    } else {
      others.push_back(word);
    }
  }
  const profiler::Options options = profiler::parse_command_line(others);
  check_flags(others);
  for (const std::string& warning : options.warnings) profiler::tell(warning);
  if (options.help) {
    fmt::print("{}", help);
  } else if (options.version) {
    fmt::print("{}\n", profiler::version_text());
  } else {
    set_strict(false);  // A server's environment may be that of its build too.
    compile_all(jobs_of(options), activations);
  }
  return ExitStatus::success;
}

}  // namespace stiletto::cli
