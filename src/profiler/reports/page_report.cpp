// The page of a run, which grows as the run goes.

#include "profiler/reports/formats.h"
#include "profiler/reports/page_file.h"
#include "profiler/reports/row_text.h"

namespace stiletto::profiler {
namespace {

NamedTexts page_arguments(const Options& options, const ProblemResult& result) {
  NamedTexts arguments;
  for (const auto& [argument, value, given] : result.settings.entries()) {
    const std::string_view name = argument->name();
    const bool is_left_to_the_planner = is_listed(name, "split_k_mode,split_k_slices,swizzle_size");
    if (given || (is_listed(name, result.operation->columns) && !is_left_to_the_planner))
      if (std::string text = to_string(value); !text.empty()) arguments.emplace_back(name, std::move(text));
  }
  if (!options.epilogue.text.empty()) arguments.emplace_back("epilogue", options.epilogue.text);
  return arguments;
}

std::optional<double> if_known(double peak) { return peak > 0 ? std::optional(peak) : std::nullopt; }

class PageReport : public Report {
 public:
  explicit PageReport(const Options& options)
      : options_(options), page_(std::string(options.html_path), join(options.words, " ")) {}

  void add(const ProblemResult& result) override {
    FlatRow flat{.operation = std::string(result.operation->name()),
                 .device = result.device,
                 .arguments = page_arguments(options_, result),
                 .bytes = static_cast<double>(result.bytes),
                 .flops = static_cast<double>(result.flops),
                 .peak_flops_per_second = if_known(result.peak_flops_per_second),
                 .peak_bytes_per_second = if_known(result.peak_bytes_per_second)};
    for (const Tag& tag : options_.tags) flat.tags.emplace_back(tag.column, tag.value);
    for (const Row& row : result.rows) {
      flat.provider = row.provider;
      flat.kernel = reported_name(row);
      flat.disposition = names_of(row.disposition).name;
      flat.note = row.note;
      flat.seconds = row.timing ? std::optional(row.timing->median) : std::nullopt;
      flat.share_of_limit = result.share_of_limit(row);
      flat.speedup = row.speedup;
      page_.add_row(flat);
    }
  }

  void finish() override { page_.finish(); }

 private:
  const Options& options_;
  PageFile page_;
};

}  // namespace

std::unique_ptr<Report> make_page_report(const Options& options) { return std::make_unique<PageReport>(options); }

}  // namespace stiletto::profiler
