// The flags that say where results go, and in what form.
#pragma once

#include <string_view>
#include <vector>

namespace stiletto::profiler {

struct Tag {
  std::string_view column, value;
};

struct ReportFlags {
  std::string_view csv_path, json_path, junit_path;
  bool append = false, verbose = true, announces_kernels = false;
  std::vector<Tag> tags;
};

}  // namespace stiletto::profiler
