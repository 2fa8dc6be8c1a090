#include "numeric/names.h"

#include <iterator>
#include <utility>

#include "numeric/types.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"
#include "stiletto/rounding.h"

namespace stiletto {
namespace {

// Each spelling of a selector that is not a type, and the one that is printed.
constexpr std::pair<std::string_view, std::string_view> set_names[] = {
    {"f8", "f8"},
    {"f6", "f6"},
    {"f4", "f4"},
    {"void", "void"},
    {"unknown", "unknown"},
    {"*", "unknown"},
    {"<unknown>", "unknown"},
    {"<unknown/enumerate all>", "unknown"},
};

// In the order of the enumeration.
constexpr std::string_view rounding_names[] = {"nearest_even",    "toward_zero",       "toward_positive",
                                               "toward_negative", "half_ulp_truncate", "half_ulp_in_place",
                                               "stochastic"};

std::optional<std::string_view> find_set(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const auto& [spelling, printed] : set_names)
    if (lower == spelling) return printed;
  return std::nullopt;
}

void append_to_list(std::string& list, std::string_view name) { list.append(list.empty() ? "" : ", ").append(name); }

std::string list_types(const TypeSelector& selector) {
  std::string list;
  for (const TypeRow& row : type_rows)
    if (selector.matches(row.type)) append_to_list(list, row.name);
  return list;
}

}  // namespace

bool means_any(std::string_view name) { return find_set(name) == TypeSelector().name(); }

DataType parse_data_type(std::string_view name) {
  const std::string lower = lower_case(name);
  const bool is_bracketed = lower.starts_with('<') && lower.ends_with('>');
  const std::string bare = is_bracketed ? lower.substr(1, lower.size() - 2) : lower;
  for (const TypeRow& row : type_rows)
    if (bare == row.name || bare == identifier_of(row.type)) return row.type;

  const std::string members = find_set(name) ? list_types(TypeSelector::parse(name)) : "";
  if (!members.empty())
    fail(Status::invalid_argument, "'{}' stands for several data types; use one of {}", name, members);
  std::vector<std::string_view> known;
  for (const TypeRow& row : type_rows) known.push_back(identifier_of(row.type));
  fail(Status::invalid_argument, "'{}' is not a data type; use one of {}{}", name, list_types({}),
       did_you_mean(name, known));
}

TypeSelector TypeSelector::parse(std::string_view name) {
  const std::optional<std::string_view> set = find_set(name);
  if (!set) return parse_data_type(name);
  TypeSelector selector;
  selector.name_ = *set;
  return selector;
}

bool TypeSelector::matches(std::optional<DataType> type) const {
  if (name_ == "unknown") return true;
  if (!type) return name_ == "void";
  const Format& format = format_of(*type);
  const bool is_narrow_float = format.is_float() && format.is_signed && format.bits <= 8;
  return name_ == name_of(*type) || (is_narrow_float && name_ == fmt::format("f{}", format.bits));
}

std::string_view name_of(Rounding rounding) {
  const auto index = static_cast<std::size_t>(rounding);
  if (index >= std::size(rounding_names))
    fail(Status::invalid_argument, "{} is not a Rounding; use one of its named values", static_cast<int>(rounding));
  return rounding_names[index];
}

Rounding parse_rounding(std::string_view name) {
  std::string list;
  for (const std::string_view& known : rounding_names) {
    if (lower_case(name) == known) return static_cast<Rounding>(&known - rounding_names);
    append_to_list(list, known);
  }
  fail(Status::invalid_argument, "'{}' is not a rounding mode; use one of {}{}", name, list,
       did_you_mean(name, {std::begin(rounding_names), std::end(rounding_names)}));
}

}  // namespace stiletto
