#include "epilogue/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <deque>

#include "epilogue/forms.h"
#include "numeric/types.h"
#include "runtime/spelling.h"

namespace stiletto::epilogue {
namespace {

struct Row {
  std::string_view signature;
  std::variant<Primitive, DataType, std::string_view, Reduction, Form> meaning;
  std::string_view definition_in_f64 = {};
};

constexpr Row rows[] = {
    {"abs(x)", Primitive::abs},
    {"minimum(a, b)", Primitive::minimum},
    {"maximum(a, b)", Primitive::maximum},
    {"where(condition, a, b)", Primitive::where},
    {"fma(a, b, c)", Primitive::multiply_add},
    {"exp(x)", Primitive::exp},
    {"log(x)", Primitive::log},
    {"sqrt(x)", Primitive::sqrt},
    {"rsqrt(x)", Primitive::rsqrt},
    {"tanh(x)", Primitive::tanh},
    {"sigmoid(x)", Primitive::sigmoid},
    {"erfc(x)", Primitive::erfc},

    {"clamp(x, min, max)", "minimum(maximum(x, min), max)"},
    {"relu(x)", "maximum(x, 0)"},
    {"leaky_relu(x, negative_slope=0.01)", "where(x < 0, x * negative_slope, x)"},
    {"silu(x)", "x * sigmoid(x)"},
    {"hardswish(x)", "x * (clamp(x + 3, 0, 6) * 0.16666666666666666)"},
    // The textbook forms 1 + erf(y) and 1 + tanh(y) cancel for negative y. They equal erfc(-y) and 2 sigmoid(2y).
    {"gelu(x)", "0.5 * x * erfc(x * -0.7071067811865476)"},
    {"gelu_tanh(x)", "x * sigmoid(x * fma(x * x, 0.07135481627260025, 1.5957691216057308))"},
    // 1 - erfc(x) cancels near 0, so there the Taylor series takes over. Its first missing term is below 2^-25.
    {"erf(x)",
     "s = x * x\n"
     "tail = -0.026866170645131252 + s * (0.005223977625442188 + s * -0.0008548327023450852)\n"
     "series = x * (1.1283791670955126 + s * (-0.37612638903183754 + s * (0.11283791670955126 + s * tail)))\n"
     "where(s < 0.25, series, 1 - erfc(x))",
     // Here it is below 2^-56.
     "s = x * x\n"
     "tail = 1.4807192815879218e-08 + s * (-1.2290555301717926e-09 + s * 9.422759064650411e-11)\n"
     "tail = -1.492565035840625e-05 + s * (1.6462114365889246e-06 + s * (-1.6365844691234924e-07 + s * tail))\n"
     "tail = 0.005223977625442188 + s * (-0.0008548327023450852 + s * (0.00012055332981789664 + s * tail))\n"
     "tail = -0.37612638903183754 + s * (0.11283791670955126 + s * (-0.026866170645131252 + s * tail))\n"
     "where(s < 0.25, x * (1.1283791670955126 + s * tail), 1 - erfc(x))"},

    // A derivative repeats its function's subexpressions to the letter, so that a graph with both computes them once.
    {"relu_grad(x)", "x > 0"},
    {"leaky_relu_grad(x, negative_slope=0.01)", "where(x > 0, 1, negative_slope)"},
    {"silu_grad(x)", "s = sigmoid(x); fma(x * s, 1 - s, s)"},
    {"hardswish_grad(x)", "where(x <= -3, 0, where(x >= 3, 1, fma(x, 0.3333333333333333, 0.5)))"},
    {"gelu_grad(x)", "fma(x * 0.3989422804014327, exp(x * x * -0.5), 0.5 * erfc(x * -0.7071067811865476))"},
    {"gelu_tanh_grad(x)",
     "s = sigmoid(x * fma(x * x, 0.07135481627260025, 1.5957691216057308))\n"
     "fma(x * s * (1 - s), fma(x * x, 0.21406444881780074, 1.5957691216057308), s)"},
    // These two are even functions. On the negative side s is small, and s - s * s does not cancel.
    {"sigmoid_grad(x)", "s = sigmoid(-abs(x)); fma(-s, s, s)"},
    {"tanh_grad(x)", "4 * sigmoid_grad(2 * x)"},

    {"halves(x, block=None)", forms::halves},
    {"pairs(x)", forms::pairs},
    {"split(x, *widths)", forms::split},
    {"join_halves(a, b, block=None)", forms::join_halves},
    {"join_pairs(a, b)", forms::join_pairs},
    {"concatenate(*parts)", forms::concatenate},
    {"tile(x, like)", forms::tile},
    {"row(like=None)", forms::row},
    {"column(like=None)", forms::column},

    {"mean(x, axis=None, keepdims=False, block=None)", forms::mean},
    {"spread(x, like, block)", forms::spread},
    {"quantize(x, type, block=None, scale_type=f32, power_of_two=False)", forms::quantize},

    {"complex(real, imag)", forms::complex},
    {"real(x)", forms::real},
    {"imag(x)", forms::imag},
    {"conj(x)", forms::conj},

    {"optional(input, default)", forms::optional},
    {"uniform(like, seed)", forms::uniform},
    {"dropout(x, p, seed)", forms::dropout},
    {"mask(x)", forms::mask},
};

constexpr std::string_view reduction_parameters = "(x, axis=None, keepdims=False, block=None)";
constexpr std::string_view cast_parameters = "(x, rounding=None, seed=None)";

Function::Parameter parameter_of(std::string_view text) {
  if (text.starts_with('*')) return {text.substr(1), {}, true};
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return {text};
  return {text.substr(0, equals), parse_syntax(text.substr(equals + 1)).result};
}

Function function_of(const Row& row) {
  Function function{row.signature.substr(0, row.signature.find('(')), row.signature};
  for (std::string_view rest = row.signature.substr(function.name.size()); rest != ")";) {
    rest.remove_prefix(rest.find_first_not_of("(, "));
    const std::string_view parameter = rest.substr(0, rest.find_first_of(",)"));
    function.parameters.push_back(parameter_of(parameter));
    rest.remove_prefix(parameter.size());
  }
  std::visit(Match{[&](std::string_view definition) { function.meaning = parse_syntax(definition); },
                   [&](auto built_in) { function.meaning = built_in; }},
             row.meaning);
  if (!row.definition_in_f64.empty()) function.definition_in_f64 = parse_syntax(row.definition_in_f64);
  return function;
}

struct Table {
  std::deque<std::string> signatures;  // Functions point into them.
  std::vector<Function> functions;

  Table() {
    const auto signature = [&](std::string_view name, std::string_view parameters) -> std::string_view {
      return signatures.emplace_back(name).append(parameters);
    };
    for (const Row& row : rows) functions.push_back(function_of(row));
    for (const ReductionInfo& info : reductions)
      functions.push_back(function_of({signature(info.name, reduction_parameters), info.reduction}));
    for (const TypeRow& row : type_rows)
      functions.push_back(function_of({signature(identifier_of(row.type), cast_parameters), row.type}));
  }
};

}  // namespace

const std::vector<Function>& functions() {
  static const Table table;
  return table.functions;
}

const Function* find_function(std::string_view name) {
  const auto found = std::ranges::find_if(functions(), [&](const Function& function) {
    const auto* type = std::get_if<DataType>(&function.meaning);
    return function.name == name || (type != nullptr && name_of(*type) == name);
  });
  return found == functions().end() ? nullptr : &*found;
}

std::string advice_on_function(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Function& function : functions()) names.push_back(function.name);
  const std::string suggestion = did_you_mean(name, names);
  return suggestion.empty() ? fmt::format("; the functions are {}", fmt::join(names, ", ")) : suggestion;
}

std::vector<const Expression*> bind_arguments(const Source& source, const Expression& call, const Function& function) {
  const std::vector<Function::Parameter>& parameters = function.parameters;
  std::vector<const Expression*> bound(parameters.size());
  for (std::size_t position = 0; position < call.operands.size(); ++position) {
    const Expression& argument = call.operands[position];
    const std::string_view keyword = argument.keyword;
    if (!keyword.empty()) {
      const std::size_t slot = std::ranges::find(parameters, keyword, &Function::Parameter::name) - parameters.begin();
      if (slot == parameters.size()) source.fail(keyword, "{} has no parameter '{}'", function.signature, keyword);
      if (bound[slot] != nullptr) source.fail(keyword, "'{}' of {} is given twice", keyword, function.signature);
      bound[slot] = &argument;
    } else if (position < parameters.size()) {
      bound[position] = &argument;
    } else if (parameters.back().takes_the_rest) {
      bound.push_back(&argument);
    } else {
      source.fail(argument.start, "too many arguments for {}", function.signature);
    }
  }
  for (std::size_t slot = 0; slot < parameters.size(); ++slot) {
    if (bound[slot] != nullptr) continue;
    const std::optional<Expression>& default_value = parameters[slot].default_value;
    if (!default_value) source.fail(call.start, "'{}' of {} is missing", parameters[slot].name, function.signature);
    bound[slot] = &*default_value;
  }
  return bound;
}

}  // namespace stiletto::epilogue
