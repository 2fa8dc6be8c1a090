// Lists of kernels and of sizes, as editors and spreadsheets save them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "files/csv_records.h"

namespace stiletto::profiler {

// Its records point into it.
class Spreadsheet {
 public:
  // Throws if the file cannot be read, or holds nothing.
  explicit Spreadsheet(std::string_view path);
  Spreadsheet(const Spreadsheet&) = delete;
  Spreadsheet& operator=(const Spreadsheet&) = delete;

  const std::vector<files::Record>& records() const { return records_; }

  // "line 3 of 'list.csv'"
  std::string place_of(const files::Record& record) const;

  // Adds that place to what `read` throws.
  void at(const files::Record& record, const std::function<void()>& read) const;

  // A number without marks for thousands, and with a decimal point unless it is whole. Any other text stays as it is.
  // Throws if it could be either of two numbers.
  std::string plain_number(std::string_view cell, bool must_be_whole) const;

 private:
  std::string path_, text_;
  std::vector<files::Record> records_;
  bool may_have_decimal_commas_ = false;
};

}  // namespace stiletto::profiler
