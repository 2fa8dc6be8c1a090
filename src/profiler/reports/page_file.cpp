#include "profiler/reports/page_file.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "profiler/help.h"
#include "profiler/reports/escaping.h"

namespace stiletto::profiler {
namespace {

constexpr int page_data_version = 1;
constexpr std::string_view data_place = "RECORDS\n";

std::string_view page_ending() {
  static const std::string_view ending = page_template().substr(page_template().rfind(data_place) + data_place.size());
  return ending;
}

}  // namespace

void set_text(PageFile::Record& record, const std::string& name, std::string_view text) {
  if (!text.empty()) record[name] = script_string(text);
}

void set_number(PageFile::Record& record, const std::string& name, std::optional<double> number) {
  if (number && std::isfinite(*number)) record[name] = fmt::format("{:.7g}", *number);
}

void set_arguments(PageFile::Record& record, const NamedTexts& arguments) {
  std::string order;
  for (const auto& [name, value] : arguments) {
    set_text(record, '-' + name, value);
    order += name + ' ';
  }
  set_text(record, "order", order);
}

PageFile::PageFile(std::string path, std::string_view command) : file_(std::move(path), OutputFile::Opening::replace) {
  file_.write(page_template().substr(0, page_template().rfind(data_place)), page_ending());
  Record head;
  set_number(head, "format_version", page_data_version);
  set_text(head, "program", version_text());
  set_text(head, "command", command);
  add("head", std::move(head));
}

void PageFile::add_row(const FlatRow& row, std::string_view source) {
  Record record;
  set_text(record, "source", source);
  set_text(record, "operation", row.operation);
  set_text(record, "provider", row.provider);
  set_text(record, "kernel", row.kernel);
  set_text(record, "result", row.disposition);
  set_text(record, "device", row.device);
  set_text(record, "note", row.note);
  for (const auto& [name, value] : row.tags) set_text(record, '#' + name, value);
  set_arguments(record, row.arguments);
  set_number(record, "bytes", row.bytes);
  set_number(record, "flops", row.flops);
  set_number(record, "seconds", row.seconds);
  set_number(record, "share", row.share_of_limit);
  set_number(record, "speedup", row.speedup);
  set_number(record, "peak_flops", row.peak_flops_per_second);
  set_number(record, "peak_bytes", row.peak_bytes_per_second);
  add("row", std::move(record));
}

void PageFile::add(std::string_view kind, Record record) {
  set_text(record, "kind", kind);
  std::string fields;
  const auto add_field = [&](const std::string& name, std::string_view value) {
    fields += fmt::format("{}{}:{}", fields.empty() ? "" : ",", script_string(name), value);
  };
  for (const auto& [name, value] : record)
    if (const auto before = last_.find(name); before == last_.end() || before->second != value) add_field(name, value);
  for (const auto& [name, value] : last_)
    if (!record.contains(name)) add_field(name, "null");
  file_.write('{' + fields + "}\n", page_ending());
  last_ = std::move(record);
}

void PageFile::finish() { file_.write(page_ending()); }

}  // namespace stiletto::profiler
