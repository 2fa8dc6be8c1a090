#include "profiler/group_sizes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <utility>

#include "problem/grouping.h"
#include "problem/names.h"
#include "profiler/size_file.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto::profiler {
namespace {

constexpr std::int64_t max_size = std::int64_t{1} << 40;  // So that sums over the groups cannot overflow.
constexpr int m_axis = 0, k_axis = 2;

int divided_axis(std::optional<Grouping> kind) { return kind == Grouping::depth_ends ? k_axis : m_axis; }

// The groups get ranks in a random order. `random` has sizes at even steps from nearly 0 to twice the mean, and under
// `zipf` the rarest eighth get nothing.
std::vector<double> weights_of(std::string_view distribution, std::int64_t count) {
  const std::int64_t last_rank_with_rows = count - count / 8;
  std::vector<double> weights = permutation(count, 0);
  for (double& weight : weights) {
    const double rank = weight + 1;
    const bool is_rare = rank > static_cast<double>(last_rank_with_rows);
    weight = distribution == "even" ? 1 : distribution == "random" ? rank : is_rare ? 0 : 1 / rank;
  }
  return weights;
}

// Groups whose mean is `mean`.
std::vector<Shape> spread(const Shape& mean, int axis, const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double length = static_cast<double>(mean[axis]) * static_cast<double>(weights.size());
  std::vector<Shape> sizes;
  double so_far = 0;
  std::int64_t end = 0;
  for (const double weight : weights) {
    so_far += weight;
    const std::int64_t start = std::exchange(end, std::llround(length * so_far / total));
    sizes.emplace_back(mean)[axis] = end - start;
  }
  return sizes;
}

void check_count(std::int64_t count) {
  if (count < 1 || count > max_groups)
    fail(Status::invalid_argument, "there are {} groups; give from 1 to {}", count, max_groups);
}

void check_size(std::int64_t size) {
  if (size > max_size) fail(Status::invalid_argument, "a group has a size of {}; the most is {}", size, max_size);
}

std::vector<Shape> sizes_of_groups(Settings& settings, std::optional<Grouping> kind) {
  const bool is_listed = !settings.get<std::vector<Shape>>("problem-sizes").empty();
  const std::string_view file = settings.word("problem-sizes-file");
  const bool has_mean = std::ranges::any_of(Words{"m", "n", "k", "num_groups", "size_distribution"},
                                            [&](std::string_view name) { return settings.is_given(name); });
  if (int{is_listed} + int{!file.empty()} + int{has_mean} > 1)
    fail(Status::invalid_argument,
         "the groups' sizes are given twice; use one of --problem-sizes, --problem-sizes-file, and --m, --n, --k, "
         "--num_groups and --size_distribution");
  if (has_mean || (kind && !is_listed && file.empty())) {
    const Shape mean = {settings.integer("m"), settings.integer("n"), settings.integer("k")};
    check_count(settings.integer("num_groups"));
    std::ranges::for_each(mean, check_size);
    return spread(mean, divided_axis(kind),
                  weights_of(settings.word("size_distribution"), settings.integer("num_groups")));
  }

  for (const char* name : {"m", "n", "k"}) settings.set(name, std::monostate());
  if (is_listed) return settings.get<std::vector<Shape>>("problem-sizes");
  if (!file.empty()) return read_size_file(file);
  std::vector<Shape> sizes;  // Those of cutlass_profiler.
  for (std::int64_t group = 1; group <= settings.integer("num_groups"); ++group)
    sizes.push_back({16 * group, 32 * group, 64 * group});
  return sizes;
}

void set_sizes(GemmProblem& problem, const Shape& shape) {
  problem.m = shape[0];
  problem.n = shape[1];
  problem.k = shape[2];
}

void add_groups(GemmProblem& problem, Groups groups, const std::vector<Shape>& sizes) {
  const int axis = divided_axis(groups.kind);
  Shape whole = sizes.front();
  std::int64_t total = 0, largest = 0;
  for (const Shape& size : sizes) {
    whole[axis] = size[axis];
    if (size != whole)
      fail(Status::invalid_argument,
           "groups by {} may differ only in {}; give them the same other sizes, or make a list", name_of(groups.kind),
           axis == m_axis ? "m" : "k");
    total += size[axis];
    largest = std::max(largest, size[axis]);
  }
  problem.batch_count = std::ssize(sizes);
  whole[axis] = groups.kind == Grouping::row_counts ? largest : total;
  if (groups.kind == Grouping::row_counts && total < largest * problem.batch_count)
    groups.expected_rows = divide_up(total, problem.batch_count);
  for (std::optional<RowIndices>* indices : {&groups.gather, &groups.scatter})
    if (*indices) (*indices)->rows = whole[m_axis];
  set_sizes(problem, whole);
  problem.groups = groups;
}

}  // namespace

Case in_groups(Case one, Settings& settings) {
  std::optional<Grouping> kind;
  if (settings.word("grouping") != "list") kind = settings.choice<Grouping>("grouping");
  Groups groups = {.multiple = settings.integer("group_multiple")};
  if (groups.multiple > max_size)
    fail(Status::invalid_argument, "--group_multiple is {}; give from 1 to {}", groups.multiple, max_size);
  if (settings.get<bool>("gather")) groups.gather.emplace();
  if (settings.get<bool>("scatter")) groups.scatter.emplace();
  if ((groups.gather || groups.scatter) && !(kind && shares_rows(*kind)))
    fail(Status::not_supported, "--gather and --scatter need --grouping=row_ends or row_labels");

  std::vector<Shape> sizes = sizes_of_groups(settings, kind);
  check_count(std::ssize(sizes));
  for (Shape& size : sizes) {
    std::ranges::for_each(size, check_size);
    size[divided_axis(kind)] = round_up(size[divided_axis(kind)], groups.multiple);
  }
  settings.set("num_groups", std::ssize(sizes));
  settings.set("problem-sizes", sizes);

  if (kind) {
    groups.kind = *kind;
    add_groups(one.problem(), groups, sizes);
    one.groups = std::move(sizes);
    return one;
  }
  one.products.resize(sizes.size(), GemmProblem(one.problem()));
  for (std::size_t index = 0; index < sizes.size(); ++index) set_sizes(one.products[index], sizes[index]);
  return one;
}

void require_one_product(const Case& work, std::string_view what) {
  if (work.is_list())
    fail(Status::not_supported,
         "{} takes no list of products, whose plans are chosen together; add --grouping=row_ends", what);
}

std::vector<double> group_table(Grouping kind, const std::vector<Shape>& sizes) {
  std::vector<double> table;
  double end = 0, label = 0;
  for (const Shape& size : sizes) {
    const auto length = static_cast<double>(size[divided_axis(kind)]);
    end += length;
    if (kind == Grouping::row_labels) {
      table.insert(table.end(), size[m_axis], label++);
    } else {
      table.push_back(kind == Grouping::row_counts ? length : end);
    }
  }
  return table;
}

std::vector<double> permutation(std::int64_t count, std::uint64_t seed) {
  std::vector<double> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(seed);  // The standard fixes its numbers, but not those of std::shuffle.
  for (std::size_t rest = order.size(); rest > 1; --rest) std::swap(order[rest - 1], order[random() % rest]);
  return order;
}

}  // namespace stiletto::profiler
