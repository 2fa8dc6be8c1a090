// One operation's results in cutlass_profiler's file name, columns and units.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>

#include "profiler/reports/formats.h"
#include "profiler/reports/output_file.h"
#include "profiler/reports/row_spool.h"
#include "profiler/reports/row_text.h"
#include "profiler/reports/terminal.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// The lines of a file from some place on, as hashes.
class PresentLines {
 public:
  PresentLines() = default;

  PresentLines(const std::string& path, std::int64_t start) {
    std::ifstream file(path, std::ios::binary);
    file.seekg(start);
    for (std::string line; std::getline(file, line);) hashes_.push_back(std::hash<std::string>()(line + '\n'));
    std::ranges::sort(hashes_);
    is_taken_.resize(hashes_.size());
  }

  // Each line is found once.
  bool take(const std::string& line) {
    const auto [first, last] = std::ranges::equal_range(hashes_, std::hash<std::string>()(line));
    const auto end = is_taken_.begin() + (last - hashes_.begin());
    const auto free = std::partition_point(end - (last - first), end, std::identity());
    if (free == end) return false;
    *free = true;
    return true;
  }

 private:
  std::vector<std::size_t> hashes_;
  std::vector<bool> is_taken_;
};

bool ends_within_a_line(const std::string& path) {
  return std::ifstream(path, std::ios::binary).seekg(-1, std::ios::end).get() != '\n';
}

class CsvReport : public Report {
 public:
  CsvReport(const Options& options, const OperationKind& operation, std::optional<std::int64_t> resumed_mark)
      : options_(options),
        operation_(operation),
        file_(csv_path_for(options.csv_path, operation),
              options.append ? OutputFile::Opening::append : OutputFile::Opening::replace) {
    const std::string header = csv_header(options, operation);
    if (file_.size() == 0) {
      file_.write(header);
    } else if (ends_within_a_line(file_.path())) {
      file_.write("\n");
    }
    start_ = file_.size();
    if (resumed_mark && file_.is_regular()) {
      start_ = std::min(start_, std::max(*resumed_mark, std::ssize(header)));
      present_ = PresentLines(file_.path(), start_);
    }
  }

  void add(const ProblemResult& result) override {
    if (result.operation != &operation_) return;
    if (options_.sorts() && !spool_) spool_.emplace();
    for (const Row& row : result.rows) {
      const std::string line = csv_line(options_, result, row);
      // What has gone into a pipe cannot be sorted any more.
      if ((file_.is_regular() || !spool_) && !present_.take(line)) file_.write(line);
      if (spool_) spool_->add(sort_key(options_, result, row), line);
    }
  }

  void finish() override {
    if (!spool_) return;
    const auto write_sorted = [this](OutputFile& file) {
      spool_->drain([&](std::string_view rows) { file.write(rows); });
    };
    if (!file_.is_regular()) {
      write_sorted(file_);
    } else if (!file_.replace_tail(spool_->bytes(), start_ + spool_->bytes(), write_sorted)) {
      tell(fmt::format("another run also writes to '{}', so its rows stay unsorted", file_.path()));
    }
  }

 private:
  const Options& options_;
  const OperationKind& operation_;
  OutputFile file_;
  std::int64_t start_ = 0;  // Of this run's rows.
  PresentLines present_;
  std::optional<RowSpool> spool_;
};

}  // namespace

std::string csv_path_for(std::string_view output, const OperationKind& operation) {
  const std::size_t extension = output.rfind(".csv");
  const bool names_a_folder = extension != std::string_view::npos && output.find('/', extension) != output.npos;
  return fmt::format("{}.{}.csv", names_a_folder ? output : output.substr(0, extension), operation.name());
}

void check_csv_header(const Options& options, const OperationKind& operation) {
  const std::string path = csv_path_for(options.csv_path, operation);
  std::error_code error;
  if (std::filesystem::file_size(path, error) == 0 || error) return;
  const std::string header = csv_header(options, operation);
  // A spreadsheet or an editor may have added a byte-order mark, and changed the line ends.
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string start(byte_order_mark.size() + header.size(), '\n');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  std::ranges::replace(start, '\r', '\n');
  if (!start.starts_with(header) && start != std::string(byte_order_mark) + header)
    fail(Status::invalid_argument, "--append: '{}' has other columns; use the same --tags, or another file", path);
}

std::unique_ptr<Report> make_csv_report(const Options& options, const OperationKind& operation,
                                        std::optional<std::int64_t> resumed_mark) {
  return std::make_unique<CsvReport>(options, operation, resumed_mark);
}

}  // namespace stiletto::profiler
