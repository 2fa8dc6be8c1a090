#include "profiler/test_list.h"

#include <algorithm>
#include <span>

#include "numeric/names.h"
#include "profiler/text.h"
#include "profiler/tile_arguments.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"

namespace stiletto::profiler {
namespace {

using Arguments = std::vector<const Argument*>;

// Titles get capitals and blanks in spreadsheets, and keep their dashes when they are copied from a command.
std::string bare_title(std::string_view title) {
  std::string bare = lower_case(title.starts_with("--") ? title.substr(2) : title);
  std::ranges::replace_if(bare, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return bare;
}

// Two for C and for D, which in lower case are sizes of a convolution.
Arguments arguments_titled(std::string_view title) {
  const auto is_title = [bare = bare_title(title)](std::string_view spelling) { return bare_title(spelling) == bare; };
  Arguments found;
  for (const std::span<const Argument> table : {std::span(all_arguments()), tile_arguments()})
    for (const Argument& argument : table)
      if (std::ranges::any_of(split(argument.spellings, '|'), is_title)) found.push_back(&argument);
  return found;
}

const Argument& argument_for(const Arguments& titled, std::string_view cell) {
  const bool is_size = cell.starts_with("rand") || cell.find_first_of("0123456789") == 0;
  return (titled.front()->kind == Argument::Kind::tensor) == is_size ? *titled.back() : *titled.front();
}

bool names_a_kernel(std::string_view cell) {
  return cell.find('_') != std::string_view::npos && (cell.starts_with("stiletto") || read_cutlass_name(cell));
}

struct Header {
  std::size_t name_column = 0;
  Words titles;
  std::vector<Arguments> arguments;
};

Header read_header(const Spreadsheet& sheet, const files::Record& record, std::size_t name_column, Warnings& warnings) {
  Header header{.name_column = name_column, .titles = record.cells, .arguments = {}};
  for (const std::string_view title : record.cells) header.arguments.push_back(arguments_titled(title));

  Words known;
  for (const Argument& argument : all_arguments()) known.push_back(argument.name());
  for (std::size_t column = 0; column < record.cells.size(); ++column)
    if (column != name_column && header.arguments[column].empty() && !record.cells[column].empty())
      warnings.add(fmt::format("{}: going on without the column '{}', which is no argument{}", sheet.place_of(record),
                               record.cells[column], did_you_mean(record.cells[column], known)));
  return header;
}

std::string plain_cell(const Spreadsheet& sheet, const Argument& argument, std::string_view cell, Warnings& warnings) {
  using enum Argument::Kind;
  const auto is_choice = [&](std::string_view spellings) { return is_spelled(cell, spellings); };
  if (argument.kind != size && argument.kind != count && argument.kind != number)
    return std::ranges::any_of(argument.choices, is_choice) || cell.starts_with('<') ? std::string(cell)
                                                                                     : lower_case(cell);
  std::string plain = sheet.plain_number(cell, argument.kind != number);
  if (cell.find(',') != std::string_view::npos && plain.find_first_of(",.") == std::string::npos)
    warnings.add(fmt::format("the test list's '{}' is read as the one number {}", cell, plain));
  return plain;
}

TestList::Test read_test(const Spreadsheet& sheet, const Header& header, const Words& cells, Warnings& warnings) {
  if (cells.size() > std::max<std::size_t>(header.titles.size(), 1))
    fail(Status::invalid_argument,
         "it has {} cells, but the header has {}; give each column a title, and no cell a list", cells.size(),
         header.titles.size());
  if (cells.size() <= header.name_column ||
      cells[header.name_column].find_first_not_of("0123456789") == std::string_view::npos)
    fail(Status::invalid_argument, "the kernel's name is missing; write * for every kernel");
  TestList::Test test{KernelPattern(cells[header.name_column]), {}};
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::string_view cell = cells[column];
    if (cell.empty() || column == header.name_column) continue;
    if (header.titles[column].empty())
      warnings.add(fmt::format("going on without the test list's column {}, which has no title", column + 1));
    if (header.arguments[column].empty()) continue;
    const Argument& argument = argument_for(header.arguments[column], cell);
    if (test.arguments.contains(&argument))
      fail(Status::invalid_argument, "two columns give {}; remove one", argument.name());
    try {
      const std::string plain = plain_cell(sheet, argument, cell, warnings);
      argument.read(argument.kind == Argument::Kind::path ? cell : plain, test.arguments[&argument], warnings);
    } catch (const Error& error) {
      fail(error.status(), "{}: {}", header.titles[column], error.what());
    }
  }
  return test;
}

}  // namespace

TestList::TestList(std::string_view path, Warnings& warnings) : sheet(path) {
  // Titles may stand above the header. Without any argument, the header is whatever precedes the first name.
  const std::vector<files::Record>& records = sheet.records();
  const auto has_name = [](const files::Record& record) { return std::ranges::any_of(record.cells, names_a_kernel); };
  const auto has_argument = [](const files::Record& record) {
    return std::ranges::any_of(std::span(record.cells).subspan(1),
                               [](std::string_view cell) { return !arguments_titled(cell).empty(); });
  };
  const auto first_name = std::ranges::find_if(records, has_name);
  const auto titled = std::ranges::find_if(records.begin(), first_name, has_argument);
  const auto first_row = titled != first_name ? titled + 1 : first_name;
  if (first_row == records.end())
    fail(Status::invalid_argument, "'{}' has no tests; write a header such as kernel,m,n,k, and a row for each", path);

  // The names come first, unless the table has been moved or its columns sorted.
  const auto name_column_of = [](const Words& cells) {
    return std::ranges::find_if(cells, names_a_kernel) - cells.begin();
  };
  const std::size_t name_column = first_name != records.end() ? name_column_of(first_name->cells) : 0;
  const Header header =
      first_row == records.begin() ? Header{} : read_header(sheet, *(first_row - 1), name_column, warnings);
  for (const files::Record& record : std::span(first_row, records.end()))
    if (record.cells != header.titles)
      sheet.at(record, [&] { tests.push_back(read_test(sheet, header, record.cells, warnings)); });
}

}  // namespace stiletto::profiler
