// The flags that say where results go, and in what form.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace stiletto::profiler {

struct Tag {
  std::string_view column, value;
};

enum class StdoutFormat { table, cutlass };

struct ReportFlags {
  std::string_view csv_path, json_path, junit_path, html_path;
  bool append = false, verbose = true, announces_kernels = false, device_info = false;
  bool sorts_by_speed = false, sorts_by_intensity = false;
  std::optional<StdoutFormat> format;  // By default it depends on whether stdout is a terminal.
  std::vector<Tag> tags;

  bool sorts() const { return sorts_by_speed || sorts_by_intensity; }
};

}  // namespace stiletto::profiler
