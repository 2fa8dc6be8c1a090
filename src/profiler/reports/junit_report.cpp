// One operation's results as a JUnit test suite, with a test case for each row.

#include <fmt/core.h>

#include "profiler/columns.h"
#include "profiler/reports/escaping.h"
#include "profiler/reports/formats.h"
#include "profiler/reports/output_file.h"
#include "profiler/reports/row_text.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view suite_ending = "</testsuite>\n";

// What happens to a peer is no failure of ours.
std::string verdict_element(const Row& row) {
  const std::string_view disposition = names_of(row.disposition).csv_disposition;
  const bool is_failure = disposition == "failed" || disposition == "incorrect";
  if (!row.is_ours() || (!is_failure && row.disposition != Disposition::invalid_problem)) return "";
  return fmt::format("    <{} message=\"{}\"/>\n", is_failure ? "failure" : "error", disposition);
}

std::string xml_lines(std::string_view text) {
  std::string lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines += xml_text(text.substr(0, end)) + '\n';
  return lines;
}

class JunitReport : public Report {
 public:
  JunitReport(const Options& options, const OperationKind& operation)
      : options_(options),
        operation_(operation),
        file_(junit_path_for(options.junit_path, operation), OutputFile::Opening::replace) {
    file_.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"cutlass_profiler\">\n", suite_ending);
  }

  void add(const ProblemResult& result) override {
    if (result.operation != &operation_) return;
    for (const Row& row : result.rows) {
      std::string name;
      for (const Tag& tag : options_.tags) name += fmt::format("{}_", tag.value);
      name += fmt::format("{}_{}", operation_.reported_kind, reported_name(row));
      for (const Column& column : columns_of(result, row)) name += '_' + column.value;

      const bool was_left_out =
          row.disposition == Disposition::not_run || row.disposition == Disposition::not_supported;
      file_.write(
          fmt::format("  <testcase name=\"{}\" status=\"{}\">\n{}    <system-out>{}</system-out>\n  </testcase>\n",
                      xml_text(name), was_left_out ? "notrun" : "run", verdict_element(row),
                      xml_lines(readable_block(options_, result, row))),
          suite_ending);
    }
  }

  void finish() override { file_.write(suite_ending); }

 private:
  const Options& options_;
  const OperationKind& operation_;
  OutputFile file_;
};

}  // namespace

std::string junit_path_for(std::string_view output, const OperationKind& operation) {
  for (const std::string_view extension : {".xml", ".junit"})
    if (output.ends_with(extension)) output.remove_suffix(extension.size());
  return fmt::format("{}.{}.junit.xml", output, operation.name());
}

std::unique_ptr<Report> make_junit_report(const Options& options, const OperationKind& operation) {
  return std::make_unique<JunitReport>(options, operation);
}

}  // namespace stiletto::profiler
