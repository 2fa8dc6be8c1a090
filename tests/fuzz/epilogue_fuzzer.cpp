#include <vector>

#include "epilogue/limits.h"
#include "epilogue/parser.h"
#include "fuzz/checks.h"

// Any text is refused with an Error, or gives a graph that can be evaluated in order.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stiletto;
  const std::string_view text = text_of(data, size);
  // An input that is not used is a fault, so only those that the text mentions are declared.
  std::vector<EpilogueInput> inputs = {{"bias", DataType::bf16, InputShape::per_column},
                                       {"residual", DataType::f16, InputShape::full},
                                       {"gain", DataType::f32, InputShape::value}};
  std::erase_if(inputs, [&](const EpilogueInput& input) { return text.find(input.name) == std::string_view::npos; });
  epilogue::Graph graph;
  if (!accepts([&] { graph = epilogue::parse(text, inputs, DataType::bf16); })) return 0;

  if (graph.nodes.size() > epilogue::max_nodes || graph.outputs.empty()) std::abort();
  for (int position = 0; position < std::ssize(graph.nodes); ++position)
    if (const auto* apply = std::get_if<epilogue::Apply>(&graph.nodes[position]))
      for (const epilogue::NodeId operand : apply->operands)
        if (operand < 0 || operand >= position) std::abort();
  return 0;
}
