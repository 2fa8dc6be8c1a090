#include <string>

#include "epilogue/parser.h"
#include "epilogue/soundness.h"
#include "fuzz/checks.h"
#include "stiletto/printing.h"

// Any text is refused with an Error, or gives a sound graph that its printed form gives again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stiletto;
  const std::string text(text_of(data, size));
  const epilogue::Shape shapes[] = {{5, 256}, {5, 256}, {1, 1}, {130, 24}, {0, 0}};
  const auto [m, n] = shapes[size % std::size(shapes)];
  GemmProblem problem{
      .m = m, .n = n, .d = {DataType::bf16}, .epilogue = text, .inputs = epilogue::inputs_mentioned_in(text)};
  epilogue::Graph graph;
  if (!accepts([&] { graph = epilogue::parse(problem); })) return 0;
  if (!epilogue::flaw_of(graph).empty()) std::abort();

  // The numbers in a printed form count as nodes, so one near the limit may be refused.
  if (graph.nodes.size() > epilogue::max_nodes / 4) return 0;
  problem.epilogue = epilogue_text(problem);
  if (epilogue::parse(problem) != graph) std::abort();
  return 0;
}
