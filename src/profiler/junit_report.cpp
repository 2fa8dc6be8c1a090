// One operation's results as a JUnit test suite, with a test case for each row.

#include <fmt/core.h>

#include "profiler/output_file.h"
#include "profiler/reports.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view ending = "</testsuite>\n";

// XML cannot hold most control characters, and a user's bytes need not be UTF-8.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '\n' || std::string_view("<>&\"").find(letter) != std::string_view::npos) {
      result += fmt::format("&#{};", code);
    } else {
      result += code < ' ' || code > '~' ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
    }
  }
  return result;
}

class JunitReport : public Report {
 public:
  JunitReport(const Options& options, const OperationKind& operation)
      : options_(options),
        operation_(operation),
        file_(junit_path_for(options.junit_path, operation), OutputFile::Opening::replace) {
    file_.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"cutlass_profiler\">\n", ending);
  }

  void add(const ProblemResult& result) override {
    if (result.operation != &operation_) return;
    for (const Row& row : result.rows) {
      std::string name;
      for (const Tag& tag : options_.tags) name += fmt::format("{}_", tag.value);
      name += fmt::format("{}_{}", operation_.name(), row.kernel);
      for (const Settings::Entry& entry : result.settings.entries()) name += '_' + to_string(entry.value);

      // What happens to a peer is no failure of ours.
      const bool was_left_out =
          row.disposition == Disposition::not_run || row.disposition == Disposition::not_supported;
      const std::string failure =
          row.is_ours() && !row.ran_well() && !was_left_out
              ? fmt::format("<failure message=\"{}\"/>", names_of(row.disposition).csv_disposition)
              : "";
      file_.write(fmt::format("  <testcase name=\"{}\" status=\"{}\">{}<system-out>{}</system-out></testcase>\n",
                              escaped(name), was_left_out ? "notrun" : "run", failure,
                              escaped(row.note.empty() ? row.verification : row.note)),
                  ending);
    }
  }

  void finish() override { file_.write(ending); }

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
