// One operation's results in cutlass_profiler's file name, columns and units.

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "library/naming.h"
#include "profiler/output_file.h"
#include "profiler/reports.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view tile_columns =
    "op_class,accum,cta_m,cta_n,cta_k,cluster_m,cluster_n,cluster_k,cluster_m_fallback,cluster_n_fallback,"
    "cluster_k_fallback,stages,warps_m,warps_n,warps_k,inst_m,inst_n,inst_k,min_cc,max_cc";

// Keeps a user's text in one cell, and keeps a spreadsheet from running it as a formula.
std::string text_cell(std::string_view text) {
  const bool is_number = text.find_first_not_of("0123456789.", 1) == std::string_view::npos;
  const bool is_formula = text.find_first_of("=@\t\r") == 0 || (text.find_first_of("+-") == 0 && !is_number);
  std::string cell = is_formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return text.find_first_of(",\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

std::string tag_cells(const std::vector<Tag>& tags, std::string_view Tag::* part) {
  std::string cells;
  for (const Tag& tag : tags) cells += text_cell(tag.*part) + ',';
  return cells;
}

bool is_left_empty(std::string_view column, const OperationKind& operation) {
  return std::ranges::count(split(operation.empty_columns, ','), column) > 0;
}

std::string tile_cells(const ProblemResult& result, const std::optional<KernelDescription>& kernel) {
  const Words titles = split(tile_columns, ',');
  if (!kernel) return std::string(titles.size() - 1, ',');
  const auto shape = [](const std::array<int, 3>& sizes) {
    return fmt::format("{},{},{}", sizes[0], sizes[1], sizes[2]);
  };
  Settings settings = result.settings;
  const std::string all =
      fmt::format("{},{},{},{},0,0,0,{},{},{},{},{}", kernel->tensor_cores ? "tensorop" : "simt",
                  settings.has("accum") ? settings.word("accum") : "f32", shape(kernel->tile), shape(kernel->cluster),
                  kernel->stages, shape(kernel->warps), shape(kernel->instruction), kernel->min_compute_capability,
                  kernel->max_compute_capability);
  Words cells = split(all, ',');
  for (std::size_t index = 0; index < cells.size(); ++index)
    if (is_left_empty(titles[index], *result.operation)) cells[index] = "";
  return join(cells, ",");
}

// The split is the kernel's own, whatever was asked for. cutlass_profiler spells no split as one serial slice.
std::string argument_cells(const ProblemResult& result, const std::optional<KernelDescription>& kernel) {
  Settings settings = result.settings;
  if (kernel && result.operation->has_product) {
    settings.get<std::string_view>("split_k_mode") =
        name_of(kernel->split_k == SplitK::none ? SplitK::serial : kernel->split_k);
    settings.get<std::int64_t>("split_k_slices") = kernel->split_k_slices;
  }
  std::string cells;
  for (const auto& entry : std::span(settings.entries()).first(split(result.operation->columns, ',').size())) {
    const std::string text = to_string(entry.value);
    if (!is_left_empty(entry.argument->name(), *result.operation))
      cells += entry.argument->kind == Argument::Kind::shapes ? '\'' + text + '\'' : text;
    cells += ',';
  }
  return cells;
}

// Runtime is in milliseconds, and "GB/s" counts 2^30 bytes.
std::string speed_cells(const ProblemResult& result, const std::optional<Timing>& timing) {
  if (!timing) return "0,,";
  return fmt::format("{:g},{:g},{:g}", timing->median * 1e3,
                     static_cast<double>(result.bytes) / 0x1p30 / timing->median,
                     static_cast<double>(result.flops) / 1e9 / timing->median);
}

// What must be written before rows can be added to `path`.
std::string lead_in(const std::string& path, const std::string& header) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) == 0 || error) return header + '\n';
  std::ifstream file(path, std::ios::binary);
  std::string start(header.size(), '\0');
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  if (const int next = file.get(); start != header || (next != '\n' && next != '\r' && next != EOF))
    fail(Status::invalid_argument, "--append: '{}' has other columns; use the same --tags, or another file", path);
  file.clear();
  return file.seekg(-1, std::ios::end).get() == '\n' ? "" : "\n";
}

class CsvReport : public Report {
 public:
  CsvReport(const Options& options, const OperationKind& operation)
      : options_(options),
        operation_(operation),
        file_(csv_path_for(options.csv_path, operation),
              options.append ? OutputFile::Opening::append : OutputFile::Opening::replace) {
    const std::string header = fmt::format(
        "{}Problem,Provider,OperationKind,Operation,Disposition,Status,{},{},"
        "Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs",
        tag_cells(options.tags, &Tag::column), operation.columns, tile_columns);
    file_.write(lead_in(file_.path(), header));
  }

  void add(const ProblemResult& result) override {
    if (result.operation != &operation_) return;
    for (const Row& row : result.rows) {
      const std::string arguments = argument_cells(result, row.description);
      const DispositionNames names = names_of(row.disposition);
      file_.write(fmt::format("{}{},{},{},{},{},{},{}{},{},{},{},{}\n", tag_cells(options_.tags, &Tag::value),
                              result.number, row.provider, operation_.reported_kind, text_cell(row.kernel),
                              names.csv_disposition, names.csv_status, arguments, tile_cells(result, row.description),
                              result.bytes, result.flops, result.bytes == 0 ? 0 : result.flops / result.bytes,
                              speed_cells(result, row.timing)));
    }
  }

  void finish() override {
    if (options_.verbose) fmt::print("Wrote results to '{}'\n", file_.path());
  }

 private:
  const Options& options_;
  const OperationKind& operation_;
  OutputFile file_;
};

}  // namespace

std::string csv_path_for(std::string_view output, const OperationKind& operation) {
  const std::size_t extension = output.rfind(".csv");
  const bool names_a_folder = extension != std::string_view::npos && output.find('/', extension) != output.npos;
  return fmt::format("{}.{}.csv", names_a_folder ? output : output.substr(0, extension), operation.name());
}

std::unique_ptr<Report> make_csv_report(const Options& options, const OperationKind& operation) {
  return std::make_unique<CsvReport>(options, operation);
}

}  // namespace stiletto::profiler
