#include "gpu/source_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace stiletto::gpu {
namespace {

bool is_paired(const Storage& storage, std::int64_t n) {
  return storage.column_stride == 1 && n % 2 == 0 && storage.row_stride % 2 == 0 && storage.batch_stride % 2 == 0 &&
         storage.alignment * 8 >= 2 * bits_of(storage.type);
}

std::string load_input(const Contraction& contraction, std::size_t i) {
  const InputShape shape = contraction.epilogue.inputs[i].shape;
  if (shape == InputShape::value) return "";
  const Storage& storage = contraction.inputs[i];
  const bool rows = shape == InputShape::per_row || shape == InputShape::full;
  const bool columns = shape == InputShape::per_column || shape == InputShape::full;
  return fmt::format(
      "      const auto input{0} = fragment.load<{1}, Spread{{{2}, {3}, {4}, {5}}}>(inputs[{0}].tensor);\n", i,
      element_name(storage.type), rows, columns, columns && storage.column_stride == 1,
      columns && is_paired(storage, contraction.n));
}

std::string application(const epilogue::Graph& graph, const epilogue::Apply& apply) {
  using epilogue::Primitive;
  if (apply.primitive == Primitive::add) {
    for (const int side : {0, 1}) {
      const auto* term = std::get_if<epilogue::Apply>(&graph.nodes[apply.operands[side]]);
      if (term != nullptr && term->primitive == Primitive::multiply)
        return fmt::format("primitive::multiply_add(v{}, v{})", fmt::join(term->operands, ", v"),
                           apply.operands[1 - side]);
    }
  }
  return fmt::format("primitive::{}(v{})", info_of(apply.primitive).name, fmt::join(apply.operands, ", v"));
}

std::string expression(const epilogue::Graph& graph, const epilogue::Node& node) {
  using namespace epilogue;
  return std::visit(
      Match{[](const Accumulator&) { return std::string("sums[i]"); },
            [&](const Load& load) {
              return graph.inputs[load.input].shape == InputShape::value ? fmt::format("inputs[{}].value", load.input)
                                                                         : fmt::format("input{}.at[i]", load.input);
            },
            [](const Constant& constant) {
              return fmt::format("__uint_as_float({:#x})",
                                 std::bit_cast<std::uint32_t>(static_cast<float>(constant.value)));
            },
            [&](const Apply& apply) { return application(graph, apply); },
            [](const Cast& cast) {
              return fmt::format("{0}::decode({0}::encode(v{1}))", element_name(cast.type), cast.operands.front());
            },
            [](const auto& /*never parsed*/) { return std::string(); }},
      node);
}

}  // namespace

std::string_view ptx_name(DataType type) {
  const std::string_view name = name_of(type);
  return name.starts_with("fe") ? name.substr(1) : name;
}

std::string element_name(DataType type) { return fmt::format("element::{}", ptx_name(type)); }

std::string epilogue_struct(const Contraction& contraction) {
  const epilogue::Graph& graph = contraction.epilogue;
  std::string loads, nodes;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) loads += load_input(contraction, i);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i)
    nodes += fmt::format("        const float v{} = {};\n", i, expression(graph, graph.nodes[i]));
  return fmt::format(R"(  struct Epilogue {{
    static __forceinline__ Fragment::Values apply(const Fragment& fragment, const InputArgument* inputs, const float* sums) {{
{}      Fragment::Values results;
#pragma unroll
      for (int i = 0; i < Fragment::size; ++i) {{
{}        results.at[i] = v{};
      }}
      return results;
    }}
  }};
)",
                     loads, nodes, graph.outputs.front().node);
}

int input_slots(const Contraction& contraction) { return std::max<int>(1, std::ssize(contraction.inputs)); }

KernelSource assemble(const KernelText& text, int compute_capability) {
  std::string includes;
  for (const std::string_view header : text.headers) includes += fmt::format("#include \"gpu/kernels/{}\"\n", header);
  return {text.name,
          fmt::format(R"({}#include "numeric/elements.cuh"

using namespace stiletto;
using namespace stiletto::gpu;

struct Config {{
{}}};

extern "C" __global__ void __launch_bounds__({}) {}(const __grid_constant__ Config::Arguments arguments) {{
  {};
}}
)",
                      includes, text.config, text.launch_bounds, text.name, text.body),
          compute_capability};
}

}  // namespace stiletto::gpu
