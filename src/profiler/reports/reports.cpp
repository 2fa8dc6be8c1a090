#include "profiler/reports/reports.h"

#include <filesystem>
#include <set>

#include "profiler/reports/escaping.h"
#include "profiler/reports/formats.h"
#include "profiler/reports/output_file.h"
#include "profiler/reports/progress_bar.h"
#include "profiler/reports/terminal.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// Scripts expect each of cutlass_profiler's eleven files, even one that gets no row.
std::vector<const OperationKind*> operations_with_files(const Options& options) {
  std::vector<const OperationKind*> operations;
  for (const OperationKind& operation : all_operations())
    if (options.operation != nullptr ? options.operation == &operation : !operation.must_be_named)
      operations.push_back(&operation);
  return operations;
}

void check_files(const Options& options) {
  std::set<std::filesystem::path> seen;
  for (const std::string& path : report_paths(options)) {
    OutputFile::check(path);
    std::error_code error;
    const std::filesystem::path file = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
    if (!error && !std::filesystem::is_other(file, error) && !seen.insert(file).second)
      fail(Status::invalid_argument, "two reports would be written to '{}'; give each a file of its own", path);
  }
  if (options.append)
    for (const OperationKind* operation : operations_with_files(options)) check_csv_header(options, *operation);
}

class AllReports : public Report {
 public:
  AllReports(const Options& options, const AppendMarks* resumed) : options_(options) {
    if (resumed != nullptr) marks_ = *resumed;
    check_files(options);
    for (const OperationKind* operation : operations_with_files(options)) open_files_of(*operation);
    if (!options.json_path.empty()) files_.push_back(make_json_report(options));
    if (!options.html_path.empty()) files_.push_back(make_page_report(options));
    const bool is_for_people = options.format ? options.format == StdoutFormat::table : stdout_is_terminal();
    if (options.verbose) stdout_ = is_for_people ? make_table_report(options) : make_block_report(options);
  }

  // Files come first, so that they have every row that was seen.
  void add(const ProblemResult& result) override {
    open_files_of(*result.operation);
    for (const auto& file : files_) file->add(result);
    if (stdout_) stdout_->add(result);
    for (const Row& row : result.rows)
      for (const std::string& path : row.saved_files) show(fmt::format("wrote '{}'\n", printable(path)));
  }

  void progress(std::int64_t done, std::int64_t total) override { bar_.update(done, total); }

  void finish() override {
    draw_status("");
    for (const auto& file : files_) file->finish();
    if (stdout_) stdout_->finish();
  }

 private:
  void open_files_of(const OperationKind& operation) {
    if (!opened_.insert(&operation).second) return;
    const auto mark = marks_.find(std::string(operation.name()));
    if (!options_.csv_path.empty())
      files_.push_back(
          make_csv_report(options_, operation, mark == marks_.end() ? std::nullopt : std::optional(mark->second)));
    if (!options_.junit_path.empty()) files_.push_back(make_junit_report(options_, operation));
  }

  const Options& options_;
  AppendMarks marks_;
  std::set<const OperationKind*> opened_;
  std::vector<std::unique_ptr<Report>> files_;
  std::unique_ptr<Report> stdout_;
  ProgressBar bar_{"problems"};
};

}  // namespace

std::vector<std::string> report_paths(const Options& options) {
  std::vector<std::string> paths;
  for (const auto& [name, path_for] :
       {std::pair(options.csv_path, &csv_path_for), {options.junit_path, &junit_path_for}})
    if (!name.empty())
      for (const OperationKind* operation : operations_with_files(options)) paths.push_back(path_for(name, *operation));
  for (const std::string_view path : {options.json_path, options.html_path})
    if (!path.empty()) paths.emplace_back(path);
  return paths;
}

AppendMarks append_marks(const Options& options) {
  AppendMarks marks;
  if (!options.append) return marks;
  for (const OperationKind& operation : all_operations()) {
    std::error_code error;
    const std::uintmax_t bytes = std::filesystem::file_size(csv_path_for(options.csv_path, operation), error);
    marks[std::string(operation.name())] = error ? 0 : static_cast<std::int64_t>(bytes);
  }
  return marks;
}

std::unique_ptr<Report> open_reports(const Options& options, const AppendMarks* resumed) {
  return std::make_unique<AllReports>(options, resumed);
}

void announce_kernel(const Options& options, std::string_view name) {
  if (options.announces_kernels)
    show(fmt::format("Profiling kernel for JUnit test {}: {}\n", printable(options.junit_path), printable(name)));
}

}  // namespace stiletto::profiler
