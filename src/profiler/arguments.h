// The flags that describe a problem. Each takes a list of values, and a sweep is the product of the lists.
#pragma once

#include <complex>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "profiler/text.h"
#include "profiler/warnings.h"
#include "stiletto/tensor.h"

namespace stiletto::profiler {

inline constexpr std::int64_t max_problems = 10'000'000;

// "f16:column", of which either part may be left open.
struct TensorChoice {
  std::optional<DataType> type = {};
  std::optional<Layout> layout = {};
  bool is_void = false;
  std::optional<DataType> uncast_type = {};  // What was asked of D, where the epilogue casts its first output.
  bool operator==(const TensorChoice&) const = default;
};

// The last stands for an argument that others have left without a meaning.
using Value = std::variant<std::int64_t, std::complex<double>, bool, std::string_view, TensorChoice, std::vector<Shape>,
                           std::monostate>;

// As the command line reads it.
std::string to_string(const Value& value);

// Multiples of `multiple` from `least` to `most`, which are multiples too. The seed decides each draw.
struct RandomSizes {
  std::int64_t least, most, multiple;
  bool is_logarithmic;
  std::uint64_t seed;

  std::int64_t operator[](std::int64_t index) const;
};

// A range takes the room of one value, however long it is.
class ValueList {
 public:
  void add(const Value& first, std::int64_t count = 1, std::int64_t step = 0);
  void add_random(const RandomSizes& sizes, std::int64_t count);

  std::int64_t size() const { return runs_.empty() ? 0 : runs_.back().end; }
  Value operator[](std::int64_t index) const;

 private:
  struct Run {
    Value first;
    std::int64_t step, begin, end;
    std::optional<RandomSizes> random = {};
  };
  std::vector<Run> runs_;
};

struct Argument {
  enum class Kind { size, count, number, boolean, tensor, choice, type, shapes, path };

  std::string_view spellings;  // The name, which is also the column's title, then the aliases: "m|problem-size::m".
  Kind kind;
  std::string_view default_text;
  std::string_view help;
  std::vector<std::string_view> choices = {};

  std::string_view name() const;
  // Adds the values of a comma list, and warns of those that cannot be honoured.
  void read(std::string_view text, ValueList& values, Warnings& warnings) const;
  Value first_value(std::string_view text) const;
};

using GivenArguments = std::map<const Argument*, ValueList>;
using Assignments = std::vector<std::pair<const Argument*, Value>>;

// Without the tile arguments, which `find_argument` knows as well.
const std::vector<Argument>& all_arguments();
const Argument* find_argument(std::string_view spelling);  // Null if there is none.

}  // namespace stiletto::profiler
