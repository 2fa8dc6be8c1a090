// cutlass_profiler's stdout: a block for each row, and after each operation its CSV or the name of its file.

#include <fmt/core.h>

#include "profiler/reports/escaping.h"
#include "profiler/reports/formats.h"
#include "profiler/reports/row_spool.h"
#include "profiler/reports/row_text.h"
#include "profiler/reports/terminal.h"

namespace stiletto::profiler {
namespace {

class BlockReport : public Report {
 public:
  explicit BlockReport(const Options& options) : options_(options) {}

  void add(const ProblemResult& result) override {
    for (const Row& row : result.rows) {
      if (result.operation != operation_) {
        finish();
        operation_ = result.operation;
        if (options_.csv_path.empty()) spool_.emplace();
      }
      show("\n\n" + readable_block(options_, result, row));
      if (spool_) spool_->add(sort_key(options_, result, row), csv_line(options_, result, row));
    }
  }

  void finish() override {
    if (spool_) {
      show(fmt::format("\n\n{}\nCSV Results:\n\n{}", block_rule, csv_header(options_, *operation_)));
      spool_->drain(show);
    } else if (operation_ != nullptr) {
      show(fmt::format("\nWrote results to '{}'\n", printable(csv_path_for(options_.csv_path, *operation_))));
    }
  }

 private:
  const Options& options_;
  const OperationKind* operation_ = nullptr;
  std::optional<RowSpool> spool_;
};

}  // namespace

std::unique_ptr<Report> make_block_report(const Options& options) { return std::make_unique<BlockReport>(options); }

}  // namespace stiletto::profiler
