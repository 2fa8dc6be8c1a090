// What the writer and the reader of --json share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace stiletto::profiler {

using Json = nlohmann::ordered_json;

inline constexpr int json_format_version = 1;  // Changes when a field is removed or changes its meaning.

inline std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace stiletto::profiler
