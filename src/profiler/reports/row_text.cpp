#include "profiler/reports/row_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "profiler/columns.h"
#include "profiler/reports/escaping.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t label_width = 16, arguments_width = 100;

std::string tag_cells(const std::vector<Tag>& tags, std::string_view Tag::* part) {
  std::string cells;
  for (const Tag& tag : tags) cells += csv_cell(tag.*part) + ',';
  return cells;
}

std::int64_t flops_per_byte(const ProblemResult& result) { return result.bytes == 0 ? 0 : result.flops / result.bytes; }

struct Speed {
  Speed(const ProblemResult& result, const Timing& timing)
      : milliseconds(timing.median * 1e3),
        gibibytes(static_cast<double>(result.bytes) / 0x1p30 / timing.median),
        gigaflops(static_cast<double>(result.flops) / 1e9 / timing.median) {}

  double milliseconds, gibibytes, gigaflops;
};

std::string with_blanks(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string readable_disposition(Disposition disposition) {
  std::string text = with_blanks(names_of(disposition).csv_disposition);
  text.front() += 'A' - 'a';
  return text;
}

std::string readable_status(Disposition disposition) {
  const std::string_view status = names_of(disposition).csv_status;
  return status == "success" ? "Success" : "Error: " + with_blanks(status);
}

std::string labelled(std::string_view label, std::string_view value) {
  return fmt::format("{:>{}}: {}\n", label, label_width, printable(value));
}

// The shell's $'...' gives back the bytes that `printable` spells out, such as the line ends of an epilogue.
std::string printable_flag(std::string_view flag) {
  if (printable(flag) == flag) return std::string(flag);
  std::string text;
  for (const char letter : flag) {
    const std::string shown = printable({&letter, 1});
    text += shown.size() == 1 ? shown : "'$'" + shown + "''";
  }
  return text;
}

std::string argument_lines(const std::vector<std::string>& flags) {
  std::string text = fmt::format("{:>{}}:", "Arguments", label_width);
  std::size_t used = 0;
  for (const std::string& flag : flags) {
    if (used > 0 && used + flag.size() > arguments_width) {
      text += "  \\\n" + std::string(label_width + 1, ' ');
      used = 0;
    }
    text += ' ' + printable_flag(flag);
    used += flag.size() + 1;
  }
  return text + '\n';
}

std::string speed_lines(const ProblemResult& result, const Row& row) {
  if (!row.timing) return "";
  const Speed speed(result, *row.timing);
  return '\n' + labelled("Runtime", fmt::format("{:g}  ms", speed.milliseconds)) +
         labelled("Memory", fmt::format("{:g} GiB/s", speed.gibibytes)) + '\n' +
         labelled("Math", fmt::format("{:g} GFLOP/s", speed.gigaflops));
}

// They come last, where they disturb no script.
std::string lines_of_our_own(const ProblemResult& result, const Row& row) {
  std::string text;
  if (const std::optional<double> share = result.share_of_limit(row))
    text += labelled("Of limit", fmt::format("{:.1f} %", 100 * *share));
  if (row.speedup) text += labelled("Speed-up", fmt::format("{:.3f}x", *row.speedup));
  if (!row.note.empty()) text += labelled("Note", row.note);
  if (result.tuning && &row == &result.rows[result.tuning->row]) text += labelled("Stored", result.tuning->variant);
  return text.empty() ? text : '\n' + text;
}

}  // namespace

std::string reported_name(const Row& row) {
  return row.asked_as.empty() ? row.kernel : row.asked_as + "=>" + row.kernel;
}

std::string csv_header(const Options& options, const OperationKind& operation) {
  return fmt::format(
      "{}Problem,Provider,OperationKind,Operation,Disposition,Status,{},Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs\n",
      tag_cells(options.tags, &Tag::column), join(column_titles(operation), ","));
}

std::string csv_line(const Options& options, const ProblemResult& result, const Row& row) {
  const DispositionNames names = names_of(row.disposition);
  std::string line = fmt::format("{}{},{},{},{},{},{},", tag_cells(options.tags, &Tag::value), result.number,
                                 row.provider, result.operation->reported_kind, csv_cell(reported_name(row)),
                                 names.csv_disposition, names.csv_status);
  for (const Column& column : columns_of(result, row)) line += column.value + ',';
  line += fmt::format("{},{},{},", result.bytes, result.flops, flops_per_byte(result));
  if (!row.timing) return line + "0,,\n";
  const Speed speed(result, *row.timing);
  return line + fmt::format("{:g},{:g},{:g}\n", speed.milliseconds, speed.gibibytes, speed.gigaflops);
}

std::string readable_block(const Options& options, const ProblemResult& result, const Row& row) {
  std::string tags, references;
  for (const Tag& tag : options.tags) tags += fmt::format("{}{}:{}", tags.empty() ? "" : ",", tag.column, tag.value);
  for (const ReferenceCheck& check : row.references)
    references += labelled(check.name, readable_disposition(check.disposition));

  std::string text = std::string(block_rule) + labelled("Problem ID", std::to_string(result.number));
  if (!tags.empty()) text += labelled("Tags", tags);
  text += '\n' + labelled("Provider", row.provider);
  text += labelled("OperationKind", result.operation->reported_kind);
  text += labelled("Operation", reported_name(row));
  text += '\n' + labelled("Status", readable_status(row.disposition));
  text += labelled("Verification", options.verification ? "ON" : "OFF");
  text += labelled("Disposition", readable_disposition(row.disposition));
  if (!references.empty()) text += '\n' + references;
  text += '\n' + argument_lines(arguments_of(options, result, row));
  text += '\n' + labelled("Bytes", fmt::format("{}  bytes", result.bytes));
  text += labelled("FLOPs", fmt::format("{}  flops", result.flops));
  text += labelled("FLOPs/Byte", std::to_string(flops_per_byte(result)));
  return text + speed_lines(result, row) + lines_of_our_own(result, row);
}

double sort_key(const Options& options, const ProblemResult& result, const Row& row) {
  if (options.sorts_by_speed) return row.timing && result.flops > 0 ? -Speed(result, *row.timing).gigaflops : 0;
  if (!options.sorts_by_intensity || result.bytes == 0) return 0;
  return static_cast<double>(result.flops) / static_cast<double>(result.bytes);
}

}  // namespace stiletto::profiler
