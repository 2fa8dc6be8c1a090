#include "profiler/text.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "problem/names.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"
#include "stiletto/scalar.h"

namespace stiletto::profiler {
namespace {

// Without an allocation, since a sweep asks hundreds of times for each problem.
bool has_piece(std::string_view text, char separator, std::string_view piece) {
  while (true) {
    const std::size_t end = text.find(separator);
    if (text.substr(0, end) == piece) return true;
    if (end == std::string_view::npos) return false;
    text.remove_prefix(end + 1);
  }
}

}  // namespace

Words split(std::string_view text, char separator) {
  Words pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string join(const Words& words, std::string_view separator) {
  std::string text;
  for (const std::string_view& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

std::int64_t read_integer(std::string_view text, std::int64_t min, std::int64_t max) {
  const auto value = number_in<std::int64_t>(text);
  if (!value) fail(Status::invalid_argument, "'{}' is not a whole number of 64 bits", text);
  if (*value < min) fail(Status::invalid_argument, "{} is too small; the least is {}", *value, min);
  if (*value > max) fail(Status::invalid_argument, "{} is too large; the most is {}", *value, max);
  return *value;
}

double read_number(std::string_view text) {
  const auto value = number_in<double>(text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text);
  if (!value || !std::isfinite(*value)) fail(Status::invalid_argument, "'{}' is not a finite number", text);
  return *value;
}

std::complex<double> read_complex_number(std::string_view text) {
  if (!text.ends_with('i') && !text.ends_with('j')) return read_number(text);
  const Scalar value = parse_scalar(text, DataType::cf64);
  if (!std::isfinite(value.real()) || !std::isfinite(value.imaginary()))
    fail(Status::invalid_argument, "'{}' is not a finite number", text);
  return {value.real(), value.imaginary()};
}

Shape read_shape(std::string_view text) {
  const Words sizes = split(text, 'x');
  if (sizes.size() != 3) fail(Status::invalid_argument, "'{}' is not a shape; write MxNxK", text);
  return {read_integer(sizes[0], 0), read_integer(sizes[1], 0), read_integer(sizes[2], 0)};
}

bool read_boolean(std::string_view text) {
  return read_choice(text, {"false|0|f|False|FALSE", "true|1|t|True|TRUE"}) == 1;
}

Backend read_backend(std::string_view text) {
  return static_cast<Backend>(read_choice(text, {std::begin(backend_names), std::end(backend_names)}));
}

FlagWord::FlagWord(std::string_view word) {
  if (!word.starts_with("--")) fail(Status::invalid_argument, "not a flag; write --name or --name=value");
  name = word.substr(0, word.find('=')).substr(2);
  rest = word.substr(2 + name.size());
}

std::string_view FlagWord::value(bool is_switch) const {
  if (rest.empty() && is_switch) return "true";
  if (rest.size() < 2) fail(Status::invalid_argument, "the value is missing; write --{}=VALUE", name);
  return rest.substr(1);
}

void reject_unknown_flag(std::string_view name, const Words& known) {
  std::vector<std::string> flags;
  for (const std::string_view each : known) flags.push_back(fmt::format("--{}", each));
  const std::string advice = did_you_mean(fmt::format("--{}", name), Words(flags.begin(), flags.end()));
  fail(Status::invalid_argument, "unknown flag{}", advice.empty() ? "; --help lists the flags" : advice);
}

std::size_t read_choice(std::string_view text, const Words& choices) {
  const bool is_bracketed = text.size() > 2 && text.starts_with('<') && text.ends_with('>');
  const std::string_view bare = is_bracketed ? text.substr(1, text.size() - 2) : text;
  Words usual, all;
  for (const std::string_view choice : choices) {
    if (is_spelled(bare, choice)) return usual.size();
    usual.push_back(usual_spelling(choice));
    for (const std::string_view spelling : split(choice, '|')) all.push_back(spelling);
  }
  fail(Status::invalid_argument, "'{}' is not one of {}{}", text, join(usual), did_you_mean(text, all));
}

bool is_spelled(std::string_view text, std::string_view spellings) { return has_piece(spellings, '|', text); }

bool is_listed(std::string_view name, std::string_view comma_list) { return has_piece(comma_list, ',', name); }

std::string_view usual_spelling(std::string_view spellings) { return spellings.substr(0, spellings.find('|')); }

}  // namespace stiletto::profiler
