#include "epilogue/functions.h"

#include <algorithm>

#include "epilogue/graph.h"

namespace stiletto::epilogue {
namespace {

struct Row {
  std::string_view signature;
  std::variant<Primitive, DataType, std::string_view> meaning;
};

constexpr Row rows[] = {
    {"abs(x)", Primitive::abs},
    {"minimum(a, b)", Primitive::minimum},
    {"maximum(a, b)", Primitive::maximum},
    {"where(condition, a, b)", Primitive::where},
    {"exp(x)", Primitive::exp},
    {"log(x)", Primitive::log},
    {"sqrt(x)", Primitive::sqrt},
    {"rsqrt(x)", Primitive::rsqrt},
    {"tanh(x)", Primitive::tanh},
    {"sigmoid(x)", Primitive::sigmoid},
    {"erfc(x)", Primitive::erfc},

    {"fma(a, b, c)", "a * b + c"},
    {"clamp(x, min, max)", "minimum(maximum(x, min), max)"},
    {"relu(x)", "maximum(x, 0)"},
    {"leaky_relu(x, negative_slope=0.01)", "where(x < 0, x * negative_slope, x)"},
    {"silu(x)", "x * sigmoid(x)"},
    {"hardswish(x)", "x * (clamp(x + 3, 0, 6) * 0.16666666666666666)"},
    // The textbook forms 1 + erf(y) and 1 + tanh(y) cancel for negative y. They equal erfc(-y) and 2 sigmoid(2y).
    {"gelu(x)", "0.5 * x * erfc(x * -0.7071067811865476)"},
    {"gelu_tanh(x)", "x * sigmoid(x * (1.5957691216057308 + 0.07135481627260025 * x * x))"},
    // 1 - erfc(x) cancels near 0, so there the Taylor series takes over. Its first missing term is below 2^-25.
    {"erf(x)",
     "s = x * x\n"
     "tail = -0.026866170645131252 + s * (0.005223977625442188 + s * -0.0008548327023450852)\n"
     "series = x * (1.1283791670955126 + s * (-0.37612638903183754 + s * (0.11283791670955126 + s * tail)))\n"
     "where(s < 0.25, series, 1 - erfc(x))"},

    {"f32(x)", DataType::f32},
    {"f16(x)", DataType::f16},
    {"bf16(x)", DataType::bf16},
    {"e4m3(x)", DataType::e4m3},
    {"e5m2(x)", DataType::e5m2},
};

// A signature has the form of a call, in which an argument with a name is a parameter with a default.
Function function_of(const Row& row) {
  const Expression call = parse_syntax(row.signature).result;
  Function function{call.start, row.signature};
  for (const Expression& argument : call.operands) {
    if (argument.keyword.empty()) {
      function.parameters.push_back({argument.start});
    } else {
      function.parameters.push_back({argument.keyword, argument.value});
    }
  }
  std::visit(Match{[&](std::string_view definition) { function.meaning = parse_syntax(definition); },
                   [&](auto built_in) { function.meaning = built_in; }},
             row.meaning);
  return function;
}

}  // namespace

const std::vector<Function>& functions() {
  static const std::vector<Function> all = [] {
    std::vector<Function> parsed;
    for (const Row& row : rows) parsed.push_back(function_of(row));
    return parsed;
  }();
  return all;
}

const Function* find_function(std::string_view name) {
  const auto found = std::ranges::find(functions(), name, &Function::name);
  return found == functions().end() ? nullptr : &*found;
}

}  // namespace stiletto::epilogue
