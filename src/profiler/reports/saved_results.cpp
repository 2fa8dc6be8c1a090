#include "profiler/reports/saved_results.h"

#include <utility>

#include "files/csv_records.h"
#include "profiler/operations.h"
#include "runtime/fail.h"
#include "runtime/files.h"

namespace stiletto::profiler {

SavedResults::SavedResults(std::string path) : path_(std::move(path)) {
  try {
    bytes_ = read_file(path_);
  } catch (const Error& error) {
    fail(Status::invalid_argument, "{}", error.what());
  }
}

std::string SavedResults::run() const {
  for (const OperationKind& operation : all_operations())
    if (const std::string ending = fmt::format(".{}.csv", operation.name()); path_.ends_with(ending) && path_ != ending)
      return path_.substr(0, path_.size() - ending.size());
  return path_;
}

void SavedResults::read(const RowTaker& take) const try {
  std::string text = files::plain_text(bytes_);
  if (const std::size_t start = text.find_first_not_of(" \t\n"); start != std::string::npos && text[start] == '{') {
    read_json_results(text, take);
  } else {
    read_csv_results(std::move(text), take);
  }
} catch (const Error& error) {
  if (error.status() != Status::invalid_argument) throw;
  fail(error.status(), "'{}': {}", path_, error.what());
}

}  // namespace stiletto::profiler
