#include "gemm/support_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "gemm/support_matrix.h"
#include "library/backend.h"
#include "numeric/types.h"
#include "support/cards.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

// Messages that differ only in a tensor's name or type share a note.
std::string generalised(std::string reason, const GemmProblem& problem) {
  reason = reason.substr(0, reason.find('\n')) + ' ';
  const auto replace = [&](const std::string& phrase, const std::string& general) {
    if (const std::size_t place = reason.find(phrase); place != std::string::npos)
      reason.replace(place, phrase.size(), general);
  };
  for (const DataType type : {problem.a.type, problem.b.type, row_of(problem.a.type).part_type})
    for (const char* after : {" ", ";"})
      replace(fmt::format(" {}{}", name_of(type), after), fmt::format(" *type*{}", after));
  for (const char* tensor : {"x", "w", "dy"}) replace(fmt::format(": {} has", tensor), ": *tensor* has");
  reason.pop_back();
  return reason;
}

class Notes {
 public:
  enum class Marks { letters, numbers };

  explicit Notes(Marks marks) : marks_(marks) {}

  std::string mark_for(const std::string& reason) {
    const auto place = static_cast<std::size_t>(std::ranges::find(reasons_, reason) - reasons_.begin());
    if (place == reasons_.size()) reasons_.push_back(reason);
    return mark_at(place);
  }

  std::string table(std::string_view heading, std::string_view title) const {
    std::string text = fmt::format("\n## {}\n\n| Note | {} |\n|---|---|\n", heading, title);
    for (std::size_t place = 0; place < reasons_.size(); ++place)
      text += fmt::format("| {} | {} |\n", mark_at(place), reasons_[place]);
    return text;
  }

 private:
  std::string mark_at(std::size_t place) const {
    return marks_ == Marks::letters ? std::string(1, static_cast<char>('a' + place)) : std::to_string(place + 1);
  }

  Marks marks_;
  std::vector<std::string> reasons_;
};

// Why the engine has no plan among the offers, if it has none.
std::optional<std::string> why_not(std::string_view engine, const Offers& offers) {
  if (std::ranges::any_of(offers.plans, [&](const auto& plan) { return plan->describe().engine == engine; })) return {};
  for (const Rejection& rejection : offers.rejections)
    if (rejection.name.find(engine) != std::string::npos) return rejection.reason;
  throw std::logic_error(fmt::format("the {} engine gives neither a plan nor a reason", engine));
}

std::string cell_text(const RandomCase& cell, Notes& limits, Notes& refusals) {
  const GemmProblem& problem = cell.gemm.problem;
  PlanOptions options = cell.planning;
  options.backend = Backend::cpu;
  if (const Manifest on_cpu(problem, options); on_cpu.operations().empty())
    return fmt::format("no ({})", refusals.mark_for(generalised(on_cpu.rejections().at(0).reason, problem)));

  options.backend = Backend::cuda;
  const Lowering lowering(problem);
  std::string engines, marks;
  const auto ask = [&](char letter, std::string_view engine, const GpuProperties& card) {
    if (const auto reason = why_not(engine, offers_for(lowering, lowering.packed(), options, &card)))
      marks += limits.mark_for(generalised(*reason, problem));
    else
      engines += letter;
  };
  ask('H', "hopper", h100_properties());
  ask('P', "portable", a100);
  return engines + (marks.empty() ? "C" : fmt::format("C ({})", marks));
}

}  // namespace

std::string support_table() {
  const ScopedVariable every_engine("STILETTO_ENGINE", nullptr);
  std::string table = "| A × B |", rule = "|---|", legend = "\n| Column | Operation |\n|---|---|\n";
  for (const MatrixColumn& column : matrix_columns()) {
    table += fmt::format(" {} |", column.title);
    rule += "---|";
    legend += fmt::format("| {} | {} |\n", column.title, column.meaning);
  }
  table += "\n" + rule + "\n";
  Notes limits(Notes::Marks::letters), refusals(Notes::Marks::numbers);
  for (const MatrixRow& row : matrix_rows()) {
    table += fmt::format("| {} |", row.title);
    for (const MatrixColumn& column : matrix_columns())
      table += fmt::format(" {} |", cell_text(cell_of(row, column), limits, refusals));
    table += '\n';
  }
  return table + legend +
         limits.table("Left to the portable engine", "What the Hopper engine says of the operands as they lie") +
         refusals.table("Refused", "The error");
}

}  // namespace stiletto
