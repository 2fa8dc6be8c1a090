#include "library/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <set>
#include <utility>

#include "library/naming.h"
#include "library/tuning_record.h"
#include "problem/convolution.h"
#include "problem/validation.h"
#include "runtime/registry.h"
#include "stiletto/error.h"

namespace stiletto {
namespace {

// `gemm` reads layouts off strides, which cannot tell them apart along an axis of length 1.
Layout usual_layout(const Slot& output) {
  return output.rows == 1 || output.columns == 1 ? Layout::row_major : output.layout;
}

GemmProblem with_usual_layouts(GemmProblem problem, const Slot& d) {
  if (problem.convolution) return problem;
  if (problem.m == 1 || problem.k == 1) problem.a.layout = Layout::row_major;
  if (problem.n == 1 || problem.k == 1) problem.b.layout = Layout::column_major;
  problem.d.layout = usual_layout(d);
  return problem;
}

std::string key_of(const Geometry& geometry) {
  std::string key = fmt::format(" images={} channels={},{} groups={}{}", geometry.images, geometry.x_channels,
                                geometry.y_channels, geometry.groups, geometry.flips_filter ? " flipped" : "");
  for (const auto& [extent, taps, positions, stride, padding, dilation] : geometry.axes)
    key += fmt::format(" {}*{}={}:s{}p{}d{}", extent, taps, positions, stride, padding, dilation);
  return key;
}

std::string on_one_line(std::string_view epilogue) {
  std::string line;
  for (const char letter : epilogue) {
    if (letter == '\n') line += ';';
    if (static_cast<unsigned char>(letter) > ' ') line += letter;
  }
  return line;
}

const TuningRecord& record_of(const std::string& device) {
  // Never destroyed, because other threads may still plan while the process exits.
  static auto* const records = new Registry<std::pair<std::string, std::string>, std::optional<TuningRecord>>;
  return *records->with({tuning_folder(), device}, [&](std::optional<TuningRecord>& record) {
    try {
      if (!record) record = stored_tuning_record(device);
    } catch (const Error& error) {
      static_cast<void>(std::fprintf(stderr, "stiletto: %s. Going on without it.\n", error.what()));
      record.emplace();
    }
    return &*record;
  });
}

}  // namespace

std::string tuning_device(const GpuProperties& card) { return fmt::format("{}, {} SMs", card.name, card.sm_count); }

std::string tuning_device(Device device) {
  return device.is_cuda() ? tuning_device(gpu_properties(device.index)) : "CPU";
}

std::string tuning_key(const GemmProblem& problem, const PlanOptions& options) {
  const auto [graph, slots] = validate(problem);
  std::string key = operation_name(with_usual_layouts(problem, slots.front()),
                                   fmt::format("{}x{}x{}", problem.m, problem.n, problem.k));
  if (problem.convolution) key += key_of(geometry_of(*problem.convolution));
  if (problem.batch_count != 1) key += fmt::format(" batch_count={}", problem.batch_count);
  if (const std::optional<Groups>& groups = problem.groups) {
    if (groups->multiple != 1) key += fmt::format(" group_multiple={}", groups->multiple);
    if (groups->expected_rows != 0) key += fmt::format(" expected_rows={}", groups->expected_rows);
  }
  if (options.sm_limit != 0) key += fmt::format(" sm_limit={}", options.sm_limit);
  if (!options.pdl) key += " no_pdl";
  if (options.constant_weights) key += " constant_weights";
  if (options.split_k != SplitK::automatic) key += fmt::format(" split_k={}", name_of(options.split_k));
  if (options.split_k_slices != 0) key += fmt::format(" split_k_slices={}", options.split_k_slices);
  if (!problem.epilogue.empty() && problem.epilogue != "acc") key += " epilogue=" + on_one_line(problem.epilogue);
  std::set<std::string> inputs;  // In any order they are the same problem.
  for (const Slot& slot : slots)
    if (slot.role == Slot::Role::input)
      inputs.insert(fmt::format(" {}={}[{},{}]", slot.input_name, name_of(slot.type), slot.rows, slot.columns));
  for (const std::string& input : inputs) key += input;
  for (std::size_t output = 1; output < graph.outputs.size(); ++output)
    key += fmt::format(" {}:{}:{}", output, name_of(slots[output].type), name_of(usual_layout(slots[output])));
  return key;
}

bool prefer_tuned(Offers& offers, const GemmProblem& problem, const PlanOptions& options, const std::string& device) {
  if (!options.tuned || tuning_folder().empty()) return false;
  const TuningRecord& record = record_of(device);
  if (record.plans.empty()) return false;
  const auto entry = record.plans.find(tuning_key(problem, options));
  if (entry == record.plans.end()) return false;
  const auto tuned = std::ranges::find(offers.plans, entry->second.variant, &Plan::variant);
  if (tuned == offers.plans.end()) return false;
  std::rotate(offers.plans.begin(), tuned, tuned + 1);
  return true;
}

}  // namespace stiletto
