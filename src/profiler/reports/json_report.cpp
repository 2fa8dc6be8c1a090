// Writes and reads all results as one JSON document, with a line for each. docs/profiler-output.md describes the
// format.

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <tuple>

#include "epilogue/graph.h"
#include "library/naming.h"
#include "profiler/help.h"
#include "profiler/reports/formats.h"
#include "profiler/reports/output_file.h"
#include "profiler/reports/saved_results.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;  // Changes when a field is removed or changes its meaning.

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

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
    const Json head = {{"format_version", format_version},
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

std::optional<double> number_or_none(const Json& json, const char* name) {
  return json.contains(name) && !json[name].is_null() ? std::optional(json[name].get<double>()) : std::nullopt;
}

NamedTexts named_texts(const Json& object) {
  NamedTexts texts;
  for (const auto& [name, value] : object.items()) {
    std::string text = value.is_string()   ? value.get<std::string>()
                       : value.is_number() ? fmt::format("{}", value.get<double>())
                                           : dump(value);
    if (value.is_array()) text = to_string(value.get<std::vector<Shape>>());
    if (!value.is_null() && !text.empty()) texts.emplace_back(name, std::move(text));
  }
  return texts;
}

FlatRow flat_row_of(const Json& document, const Json& result) {
  const Json peak = result.value("peak", Json());
  FlatRow row{.operation = result.at("operation"),
              .problem = dump(result.at("problem")),
              .provider = result.at("provider"),
              .kernel = result.at("kernel"),
              .disposition = result.at("disposition"),
              .device = result.at("device"),
              .note = result.at("note"),
              .tags = named_texts(document.at("tags")),
              .arguments = named_texts(result.at("arguments")),
              .bytes = result.at("bytes"),
              .flops = result.at("flops"),
              .seconds = number_or_none(result.at("timing"), "seconds"),
              .share_of_limit = number_or_none(result, "share_of_limit"),
              .speedup = number_or_none(result, "speedup"),
              .peak_flops_per_second = number_or_none(peak, "flops_per_second"),
              .peak_bytes_per_second = number_or_none(peak, "bytes_per_second")};
  if (!row.ran_well() || row.seconds <= 0.0) row.seconds.reset();
  const std::string epilogue = document.at("epilogue");
  row.arguments.emplace_back("epilogue", epilogue.empty() ? "none" : epilogue);
  return row;
}

}  // namespace

// The results are parsed and dropped one by one, in a pass of their own, because the other fields may follow them.
void read_json_results(std::string_view text, const RowTaker& take) try {
  using Event = Json::parse_event_t;
  const Json document = Json::parse(text, [](int depth, Event event, const Json& parsed) {
    if (depth > 16) fail(Status::invalid_argument, "it is not the profiler's JSON: it nests too deeply");
    return depth != 1 || event != Event::key || parsed != "results";
  });
  if (document.at("format_version") != format_version)
    fail(Status::invalid_argument, "its format_version is {}, but this program reads {}; use a newer release",
         dump(document["format_version"]), format_version);
  std::ignore = Json::parse(text, [&](int depth, Event event, const Json& parsed) {
    if (depth == 1 && event == Event::key) return parsed == "results";
    if (depth != 2 || event != Event::object_end) return true;
    take(flat_row_of(document, parsed));
    return false;
  });
} catch (const Json::exception& error) {
  fail(Status::invalid_argument, "it is not the profiler's JSON: {}", error.what());
}

std::unique_ptr<Report> make_json_report(const Options& options) { return std::make_unique<JsonReport>(options); }

}  // namespace stiletto::profiler
