// Reads what --json wrote.
#include <fmt/core.h>

#include <tuple>

#include "profiler/arguments.h"
#include "profiler/reports/json.h"
#include "profiler/reports/saved_results.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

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
  if (document.at("format_version") != json_format_version)
    fail(Status::invalid_argument, "its format_version is {}, but this program reads {}; use a newer release",
         dump(document["format_version"]), json_format_version);
  std::ignore = Json::parse(text, [&](int depth, Event event, const Json& parsed) {
    if (depth == 1 && event == Event::key) return parsed == "results";
    if (depth != 2 || event != Event::object_end) return true;
    take(flat_row_of(document, parsed));
    return false;
  });
} catch (const Json::exception& error) {
  fail(Status::invalid_argument, "it is not the profiler's JSON: {}", error.what());
}

}  // namespace stiletto::profiler
