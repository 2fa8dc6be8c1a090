// An element that differs from the reference is traced back: how wrong must the sums behind it have been, for the
// epilogue to give what is stored? That is a fair measure for any epilogue, even one that saturates or jumps.
#include "reference/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "numeric/types.h"
#include "reference/convolution.h"
#include "reference/tally.h"
#include "reference/walk.h"

namespace stiletto::reference {
namespace {

// Shares of the likely error. The search for an element's starts at the first, which explains nearly all of them.
constexpr int doublings = 10;
constexpr double first_share = 0.25, last_share = first_share * (1 << doublings);

bool same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

// How far the stored value lies along the way from the expected one to the end of `results`.
double share_of_way(const Deviation& deviation, const Interval& results, double if_meaningless) {
  const double way =
      deviation.stored > deviation.expected ? results.high - deviation.expected : deviation.expected - results.low;
  return way > 0 && std::isfinite(deviation.excess) ? deviation.excess / way : if_meaningless;
}

// Judges the rows of one output that one worker meets.
class Judge {
 public:
  Judge(const epilogue::Output& output, ResidentTensor stored)
      : node_(output.node), rounder_(row_of(output.type).part_type), stored_(std::move(stored)) {}

  const Tally& tally() const { return tally_; }

  void judge(Worker& worker, std::int64_t row, Call::Place place, Range columns, std::int64_t exact_sums) {
    entry_ = worker.scene.entry;
    place_ = place;
    row_ = row;
    expected_ = worker.truth.evaluate(node_, row);
    Tally tally;
    tally.add_exact_sums(exact_sums);
    suspects_.clear();
    for (std::int64_t column = columns.first; column < columns.end; ++column) {
      const double stored = stored_.at(place.entry, place.row, column), expected = expected_[column];
      tally.add_element(expected);
      if (rounder_.excess(stored, expected) >= 0 && !same(stored, rounder_(expected))) suspects_.push_back(column);
    }

    acquit(worker.likely, first_share, tally);
    convict(worker.worst, tally);
    for (int step = 1; step <= doublings; ++step) acquit(worker.likely, std::ldexp(first_share, step), tally);
    for (const std::int64_t column : suspects_) tally.add_deviation(deviation_at(column, last_share));
    tally_.add_row(tally);
  }

 private:
  Deviation deviation_at(std::int64_t column, double share) const {
    const double stored = stored_.at(place_.entry, place_.row, column), expected = expected_[column];
    return {{entry_, row_, column}, stored, expected, rounder_.excess(stored, expected), share};
  }

  // Settles the suspects that this share of the likely error explains.
  void acquit(Evaluator<Interval>& evaluator, double share, Tally& tally) {
    if (suspects_.empty()) return;
    evaluator.assume({share});
    const Interval* results = evaluator.evaluate(node_, row_, suspects_);
    std::erase_if(suspects_, [&](std::int64_t column) {
      Deviation deviation = deviation_at(column, share);
      if (!explains(results[column], deviation.stored)) return false;
      const double least = share > first_share ? 0.5 : 0;  // Half the share did not explain it.
      deviation.share *= std::clamp(share_of_way(deviation, results[column], 1), least, 1.0);
      tally.add_deviation(deviation);
      return true;
    });
  }

  // Settles those that not even the worst error explains.
  void convict(Evaluator<Interval>& worst, Tally& tally) {
    if (suspects_.empty()) return;
    const Interval* results = worst.evaluate(node_, row_, suspects_);
    std::erase_if(suspects_, [&](std::int64_t column) {
      Deviation deviation = deviation_at(column, 0);
      if (explains(results[column], deviation.stored)) return false;
      deviation.share = share_of_way(deviation, results[column], infinity);
      deviation.wrong = true;
      deviation.allowed = rounder_(results[column]);
      tally.add_deviation(deviation);
      return true;
    });
  }

  // The first test only saves time: a finite stored value rounds to itself.
  bool explains(const Interval& results, double stored) const {
    return (std::isfinite(stored) && results.contains(stored)) || rounder_(results).contains(stored);
  }

  epilogue::NodeId node_;
  Rounder rounder_;
  ResidentTensor stored_;
  Tally tally_;

  // Of the row in hand. The suspects are the columns that differ from the rounded reference, and are not yet settled.
  std::int64_t entry_ = 0, row_ = 0;
  Call::Place place_ = {};
  std::span<const double> expected_;
  std::vector<std::int64_t> suspects_;
};

std::int64_t count_exact_sums(const Scene& scene, std::int64_t row) {
  return std::count_if(scene.sums[row], scene.sums[row + 1],
                       [&](const Sum& sum) { return scene.model->must_be_exact(sum); });
}

// Names the first element that was not to be written and has changed, if there is one.
std::string first_stray_write(const Call& call, std::size_t output, const ResidentTensor& now,
                              const ResidentTensor& before, const std::vector<char>& written_rows) {
  const TensorView& view = call.outputs[output].view;
  const std::int64_t columns = view.shape[2] * (is_complex(view.type) ? 2 : 1);
  for (std::int64_t line = 0; line < std::ssize(written_rows); ++line) {
    const std::int64_t entry = line / view.shape[1], row = line % view.shape[1];
    const Range written = written_rows[line] != 0 ? call.written_columns(output, row) : Range{};
    for (const Range kept : {Range{0, written.first}, Range{written.end, columns}})
      for (std::int64_t column = kept.first; column < kept.end; ++column)
        if (now.code_at(entry, row, column) != before.code_at(entry, row, column))
          return fmt::format(
              "output {}: (batch {}, row {}, column {}) is not to be written, but went from {:.9g} to {:.9g}", output,
              entry, row, column, before.at(entry, row, column), now.at(entry, row, column));
  }
  return "";
}

// Scales come before their codes, which mean nothing under a wrong scale.
Verdict verdict_of(const std::vector<epilogue::Output>& outputs, const std::vector<Tally>& tallies) {
  std::vector<std::size_t> order(outputs.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t index = 1; index < outputs.size(); ++index)
    if (outputs[index - 1].scale_block) std::swap(order[index - 1], order[index]);

  Verdict whole = {.passed = true};
  for (const std::size_t index : order) {
    const Verdict part = tallies[index].verdict();
    const bool is_scales = index > 0 && outputs[index - 1].scale_block;
    const std::string name = fmt::format("output {} ({}{})", index, name_of(outputs[index].type),
                                         outputs[index].scale_block ? " codes"
                                         : is_scales                ? " scales"
                                                                    : "");
    if (whole.passed && part.passed) {
      whole.summary += fmt::format("{}{}: {}", whole.summary.empty() ? "" : ". ", name, part.summary);
    } else if (whole.passed) {
      whole = {false, fmt::format("{}: {}", name, part.summary), index};
    } else if (!part.passed) {
      whole.summary += fmt::format("; {} is wrong too", name);
    }
  }
  return whole;
}

}  // namespace

Verdict verify(const GemmProblem& problem, const GemmArguments& arguments, Accumulation accumulation,
               std::span<const TensorView> before) {
  MatrixArguments matrices(problem, arguments);
  Call call(problem, matrices.get());
  call.take_scales_as_stored();
  const std::vector<epilogue::Output>& outputs = call.graph.outputs;

  std::vector<ResidentTensor> stored;
  std::vector<Judge> one_for_each_output;
  std::vector<std::vector<char>> written_rows;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Extents& shape = call.outputs[index].view.shape;
    one_for_each_output.emplace_back(outputs[index], stored.emplace_back(call.outputs[index].on_host()));
    written_rows.emplace_back(shape[0] * shape[1]);
  }
  std::vector judges(worker_count, one_for_each_output);
  walk(problem, matrices.get(), call, accumulation, [&](Worker& worker, const OutputRow& row) {
    const std::optional<Call::Place> place = call.place_of(row.output, worker.scene.entry, row.row);
    if (!place) return;
    written_rows[row.output][place->entry * call.outputs[row.output].view.shape[1] + place->row] = 1;
    const std::int64_t exact_sums = row.output == 0 && row.has_sums ? count_exact_sums(worker.scene, row.row) : 0;
    judges[worker.index][row.output].judge(worker, row.row, *place, call.written_columns(row.output, row.row),
                                           exact_sums);
  });

  std::vector<Tally> tallies(outputs.size());
  for (const std::vector<Judge>& of_worker : judges)
    for (std::size_t index = 0; index < outputs.size(); ++index) tallies[index].merge(of_worker[index].tally());
  Verdict verdict = verdict_of(outputs, tallies);
  for (std::size_t index = 0; verdict.passed && index < std::min(before.size(), outputs.size()); ++index) {
    const ResidentTensor earlier = call.output_of(index, matrices.as_matrix(before[index]), {}).on_host();
    const std::string stray = first_stray_write(call, index, stored[index], earlier, written_rows[index]);
    if (!stray.empty()) verdict = {false, stray, index};
  }
  return verdict;
}

}  // namespace stiletto::reference
