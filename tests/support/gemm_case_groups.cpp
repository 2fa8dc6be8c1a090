// The ends, counts or labels of a case's groups, and its indices of rows.
#include <algorithm>
#include <iterator>
#include <vector>

#include "support/gemm_case.h"

namespace stiletto {

std::vector<double> GemmTensors::random_groups() {
  const GemmProblem& problem = gemm_.problem;
  const Groups& groups = *problem.groups;
  const std::int64_t count = problem.batch_count, length = groups.kind == Grouping::depth_ends ? problem.k : problem.m;
  std::vector<double> values;
  if (groups.kind == Grouping::row_labels) {
    // Only the first row of a run counts. Runs often continue a group, and may return to one.
    std::int64_t label = 0;
    for (std::int64_t row = 0; row < length; ++row) {
      const bool starts_run = row % groups.multiple == 0;
      if (starts_run && dice_.one_in(groups.multiple < 16 ? 12 : 2)) label = dice_.between(-1, count - 1);
      values.push_back(static_cast<double>(starts_run || !dice_.one_in(8) ? label : -1));
    }
    return values;
  }
  const std::int64_t last = groups.kind == Grouping::row_counts || !dice_.one_in(3) ? length : dice_.between(0, length);
  for (std::int64_t index = 0; index < count; ++index) {
    const std::int64_t edge = std::min(round_up(dice_.between(0, last), 64) + dice_.between(0, 1), last);
    const auto end = static_cast<double>(dice_.pick<std::int64_t>({0, last, edge, edge}));
    values.push_back(dice_.one_in(4) ? end : static_cast<double>(dice_.between(0, last)));
    if (index > 0 && dice_.one_in(6)) values.back() = values[index - 1];
  }
  if (groups.kind == Grouping::row_counts || count == 0) return values;
  std::ranges::sort(values);
  values.back() = static_cast<double>(last);
  return values;
}

// An S32 saturates the large ones. As an S64 their low halves look harmless.
void GemmTensors::make_hostile(std::vector<double>& indices, std::int64_t limit) {
  if (!gemm_.has_hostile_indices) return;
  const auto end = static_cast<double>(limit);
  for (double& index : indices)
    if (dice_.one_in(4)) index = dice_.pick<double>({-1, -2 - end, -0x1p31, -0x1p32, end, end + 70, 0x1p32, 0x1p62});
}

void GemmTensors::add_groups() {
  const GemmProblem& problem = gemm_.problem;
  const Groups& groups = *problem.groups;
  const auto add = [&](std::optional<TensorView> GemmArguments::* field, DataType type,
                       const std::vector<double>& values) {
    const GuardedTensor vector = make_indices(type, {std::ssize(values)}, values);
    arguments_.*field = vector.view();
    originals_.*field = vector.original();
  };

  std::vector<double> values = gemm_.groups;
  if (values.empty()) {
    values = random_groups();
    const bool are_labels = groups.kind == Grouping::row_labels;
    if (gemm_.has_hostile_indices && !are_labels && values.size() > 2) std::swap(values[0], values[values.size() / 2]);
    make_hostile(values, are_labels                            ? problem.batch_count
                         : groups.kind == Grouping::depth_ends ? problem.k
                                                               : problem.m);
  }
  add(&GemmArguments::groups, groups.type, values);

  if (groups.gather) {
    values.resize(problem.m);
    for (double& row : values)
      row = static_cast<double>(dice_.between(0, std::max<std::int64_t>(groups.gather->rows - 1, 0)));
    make_hostile(values, groups.gather->rows);
    add(&GemmArguments::gather, groups.gather->type, values);
  }
  if (groups.scatter) {
    values = dice_.permutation(std::max(groups.scatter->rows, problem.m));
    values.resize(problem.m);
    make_hostile(values, groups.scatter->rows);
    add(&GemmArguments::scatter, groups.scatter->type, values);
  }
}

}  // namespace stiletto
