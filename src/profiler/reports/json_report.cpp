// Writes all results as one JSON document, with a line for each. docs/profiler-output.md describes the format.

#include <fmt/core.h>

#include "epilogue/graph.h"
#include "library/naming.h"
#include "profiler/help.h"
#include "profiler/reports/formats.h"
#include "profiler/reports/json.h"
#include "profiler/reports/output_file.h"

namespace stiletto::profiler {
namespace {

template <class Type>
Json or_null(const std::optional<Type>& value) {
  return value ? Json(*value) : Json();
}

Json arguments_json(const Settings& settings) {
  const epilogue::Match convert = {[](const TensorChoice& tensor) { return Json(to_string(tensor)); },
                                   [](const std::complex<double>& number) {
                                     return number.imag() == 0 ? Json(number.real()) : Json(to_string(Value(number)));
                                   },
                                   [](std::monostate) { return Json(); },
                                   [](const auto& plain) { return Json(plain); }};
  Json json = Json::object();
  for (const Settings::Entry& entry : settings.entries())
    if (!entry.argument->help.empty()) json[std::string(entry.argument->name())] = std::visit(convert, entry.value);
  return json;
}

Json tiling_json(const std::optional<KernelDescription>& kernel) {
  if (!kernel) return {};
  return {{"engine", kernel->engine},
          {"tile", kernel->tile},
          {"cluster", kernel->cluster},
          {"warps", kernel->warps},
          {"stages", kernel->stages},
          {"instruction", kernel->instruction},
          {"split_k_mode", name_of(kernel->split_k)},
          {"split_k_slices", kernel->split_k_slices},
          {"shared_bytes", kernel->shared_bytes},
          {"predicted_seconds", kernel->predicted_microseconds * 1e-6}};
}

Json timing_json(const std::optional<Timing>& timing) {
  if (!timing) return {};
  return {{"seconds", timing->median},
          {"fastest", timing->fastest},
          {"slowest", timing->slowest},
          {"launches", timing->launches},
          {"rounds", timing->rounds}};
}

Json references_json(const Row& row) {
  Json json = Json::object();
  for (const ReferenceCheck& check : row.references) json[check.name] = names_of(check.disposition).name;
  return json;
}

Json peak_json(const ProblemResult& result) {
  if (result.peak_flops_per_second == 0) return {};
  return {{"flops_per_second", result.peak_flops_per_second}, {"bytes_per_second", result.peak_bytes_per_second}};
}

class JsonReport : public Report {
 public:
  explicit JsonReport(const Options& options) : file_(std::string(options.json_path), OutputFile::Opening::replace) {
    Json tags = Json::object();
    for (const Tag& tag : options.tags) tags[std::string(tag.column)] = tag.value;
    const Json head = {{"format_version", json_format_version},
                       {"program", version_text()},
                       {"command_line", options.words},
                       {"tags", tags},
                       {"epilogue", options.epilogue.text}};
    std::string text = dump(head);
    text.back() = ',';
    file_.write(text + R"("results":[)", ending_);
  }

  void add(const ProblemResult& result) override {
    for (const Row& row : result.rows) {
      Json json = {{"operation", result.operation->name()},
                   {"problem", result.number},
                   {"arguments", arguments_json(result.settings)},
                   {"device", result.device},
                   {"provider", row.provider},
                   {"kernel", row.kernel},
                   {"asked_as", row.asked_as},
                   {"tiling", tiling_json(row.description)},
                   {"disposition", names_of(row.disposition).name},
                   {"verification", row.verification},
                   {"references", references_json(row)},
                   {"note", row.note},
                   {"repeat_command", row.repeat_command},
                   {"saved_to", row.saved_to},
                   {"saved_files", row.saved_files},
                   {"bytes", result.bytes},
                   {"flops", result.flops},
                   {"timing", timing_json(row.timing)},
                   {"peak", peak_json(result)},
                   {"share_of_limit", or_null(result.share_of_limit(row))},
                   {"speedup", or_null(row.speedup)}};
      if (const auto& tuning = result.tuning; tuning && &row == &result.rows[tuning->row]) {
        json["tuning"] = {{"variant", tuning->variant}, {"gain", or_null(tuning->gain)}};
        ending_ = fmt::format("\n],\"mean_tuning_gain\":{}}}\n", dump(or_null(tuning->mean_gain)));
      }
      file_.write((is_empty_ ? "\n" : ",\n") + dump(json), ending_);
      is_empty_ = false;
    }
  }

  void finish() override { file_.write(ending_); }

 private:
  OutputFile file_;
  std::string ending_ = "\n]}\n";
  bool is_empty_ = true;
};

}  // namespace

std::unique_ptr<Report> make_json_report(const Options& options) { return std::make_unique<JsonReport>(options); }

}  // namespace stiletto::profiler
