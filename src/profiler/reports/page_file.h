#pragma once

#include <map>
#include <string>
#include <string_view>

#include "profiler/reports/flat_row.h"
#include "profiler/reports/output_file.h"

namespace stiletto::profiler {

// The page of page/, with its data. It can be opened after any record.
//
// A record is a line of JSON that holds only the fields in which it differs from the line before, and null for those
// that it lacks. The name of an argument has '-' in front, and that of a tag '#'.
class PageFile {
 public:
  // JSON values by name.
  using Record = std::map<std::string, std::string>;

  PageFile(std::string path, std::string_view command);

  // `source` names the run that a row is from, where there are several.
  void add_row(const FlatRow& row, std::string_view source = "");
  void add(std::string_view kind, Record record);
  void finish();

 private:
  OutputFile file_;
  Record last_;
};

void set_text(PageFile::Record& record, const std::string& name, std::string_view text);  // Unless it is empty.
void set_number(PageFile::Record& record, const std::string& name, std::optional<double> number);
void set_arguments(PageFile::Record& record, const NamedTexts& arguments);

// page/page.html with its style and scripts inside. The build generates it.
std::string_view page_template();

}  // namespace stiletto::profiler
