#include "cli/rewrite.h"

#include <utility>

#include "cli/command_line.h"
#include "files/csv.h"
#include "files/elements.h"
#include "files/location.h"
#include "profiler/reports/escaping.h"
#include "profiler/reports/terminal.h"
#include "runtime/fail.h"
#include "runtime/files.h"

namespace stiletto::cli {
namespace {

using files::Archive;
using files::FileFormat;
using files::Location;

OperandView view_of(const Rewritten& result) {
  return std::visit([](const auto& tensor) { return OperandView(tensor); }, result.tensor);
}

bool is_whole_archive(const Location& location) {
  return location.format == FileFormat::safetensors && location.name.empty();
}

void rewrite_archive(const Rewrite& job, const Location& input, const Location& output) {
  const Archive source = files::open_archive(input.path);
  Archive result = source;
  std::string report;
  bool changed = false;
  for (const std::string& name : source.names()) {
    files::about(input.path + ":" + name, [&] {
      std::string summary = "kept";
      if (job.is_wanted(source, name)) {
        const Tensor stored = source.read(name);
        const Rewritten next = job.change(job.reading.type ? files::converted(stored, *job.reading.type) : stored);
        result.write(name, view_of(next));
        summary = next.summary;
        changed = true;
      }
      report += fmt::format("{}: {}\n", profiler::printable(name), summary);
    });
  }
  if (!changed)
    fail(Status::invalid_argument, "{}: no tensor is of a kind to change unasked; name one, as in FILE:NAME",
         input.path);
  write_file_atomically(output.path, std::move(result).format());
  profiler::show(report);
}

void save(const Rewritten& result, const Location& input, const Location& output, std::string destination) {
  Metadata metadata;
  if (input.format == FileFormat::safetensors && output.format == FileFormat::safetensors) {
    metadata = read_metadata(input.path);
    if (output.name.empty()) destination = output.path + ":" + input.name;
  }
  write_tensor(destination, view_of(result), metadata);
  fmt::print("{}: {}\n", profiler::printable(destination), result.summary);
}

}  // namespace

void rewrite(const Rewrite& job) {
  const Location input = files::parse_location(job.input);
  check_csv_flags(job.reading.csv, {&job.input, 1});
  const std::optional output = job.output.empty() ? std::nullopt : std::optional(files::parse_location(job.output));
  if (output && is_whole_archive(input) && is_whole_archive(*output)) return rewrite_archive(job, input, *output);

  const Tensor source = read_tensor(job.input, job.reading);
  const Rewritten result = files::about(job.input, [&] { return job.change(source); });
  if (output) {
    save(result, input, *output, job.output);
  } else if (const Tensor* plain = std::get_if<Tensor>(&result.tensor)) {
    profiler::show(files::format_csv(*plain));
  } else {
    fmt::print("{}: {}\n", profiler::printable(job.input), result.summary);
  }
}

}  // namespace stiletto::cli
