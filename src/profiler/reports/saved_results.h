// Results that a run has written: Stiletto's CSV or JSON, cutlass_profiler's CSV, or the stdout of either.
#pragma once

#include <string>
#include <string_view>

#include "profiler/reports/flat_row.h"

namespace stiletto::profiler {

// Everything throws Status::invalid_argument, with the path and the line, for what it cannot read.
class SavedResults {
 public:
  explicit SavedResults(std::string path);

  // The run that the file belongs to: "out" for "out.gemm.csv".
  std::string run() const;

  // A wrong kernel has no time.
  void read(const RowTaker& take) const;

 private:
  std::string path_, bytes_;
};

// Each reads plain text in one format.
void read_csv_results(std::string text, const RowTaker& take);
void read_json_results(std::string_view text, const RowTaker& take);

}  // namespace stiletto::profiler
