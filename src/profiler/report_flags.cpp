#include "profiler/report_flags.h"

#include <algorithm>

#include "profiler/flags.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

void read_tags(std::string_view text, Options& options) {
  for (const std::string_view tag : split(text, ',')) {
    const std::size_t colon = tag.find(':');
    if (colon == 0 || colon == std::string_view::npos)
      fail(Status::invalid_argument, "'{}' is not a tag; write column:value", tag);
    const std::string_view column = tag.substr(0, colon);
    if (std::ranges::count(options.tags, column, &Tag::column) > 0)
      fail(Status::invalid_argument, "the tag '{}' is given twice; rename one", column);
    options.tags.push_back({column, tag.substr(colon + 1)});
  }
}

constexpr Flag report_table[] = {
    {"output", "FILE", "Write FILE.<operation>.csv",
     [](std::string_view text, Options& options) { options.csv_path = text; }},
    {"append", "", "Add to those files", read_switch<&Options::append>},
    {"tags", "COLUMN:VALUE,...", "Constant columns to lead with", read_tags},
    {"json", "FILE", "Write the results as JSON",
     [](std::string_view text, Options& options) { options.json_path = text; }},
    {"junit-output", "FILE", "Write FILE.<operation>.junit.xml",
     [](std::string_view text, Options& options) { options.junit_path = text; }},
    {"html", "FILE", "Write one page with a roofline, speed against size, and a table",
     [](std::string_view text, Options& options) { options.html_path = text; }},
    {"format", "table|cutlass", "Of stdout: by default the table on a terminal, and else cutlass_profiler's",
     [](std::string_view text, Options& options) {
       options.format = static_cast<StdoutFormat>(read_choice(text, {"table", "cutlass"}));
     }},
    {"sort-results-flops-per-sec", "", "Sort the CSV by falling speed", read_switch<&Options::sorts_by_speed>},
    {"sort-results-flops-per-byte", "", "Or by rising flops per byte", read_switch<&Options::sorts_by_intensity>},
    {"print-kernel-before-running", "", "Name each problem's kernels first", read_switch<&Options::announces_kernels>},
    {"verbose", "", "Print the results; on by default", read_switch<&Options::verbose>},
    {"device-info", "", "List the GPUs as CSV", read_switch<&Options::device_info>},
};

}  // namespace

std::span<const Flag> report_flags() { return report_table; }

void check_report_flags(const Options& options) {
  if (options.append && options.csv_path.empty())
    fail(Status::invalid_argument, "--append has no file to append to; add --output=FILE");
  if (options.explain != Explain::no && !options.html_path.empty())
    fail(Status::invalid_argument, "--explain runs nothing; leave out --html");
}

}  // namespace stiletto::profiler
