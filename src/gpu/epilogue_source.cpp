#include "gpu/epilogue_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/node_source.h"

namespace stiletto::gpu {
namespace {

using namespace epilogue;

// Steps of one length that follow each other, and work element by element, share a loop. Only those that are needed
// beyond it are arrays, which keeps a kernel quick to compile.
class SectionWriter {
 public:
  SectionWriter(const ChunkPlan& plan, const Section& section, const std::vector<StagedStore>& stores, int columns,
                EpilogueSetting setting)
      : plan_(plan),
        fusion_(*plan.fusion),
        section_(section),
        stores_(stores),
        chunk_columns_(columns),
        setting_(setting) {}

  std::string text(std::size_t number) {
    find_loops();
    for (int step = 0; step < std::ssize(section_.steps); ++step) add(step);
    close_loop();
    std::string stores;
    std::vector<std::string> names;
    for (const StagedStore& store : stores_) {
      names.push_back(fmt::format("Store{}", store.argument));
      stores += store_struct(store);
    }
    return fmt::format(R"(    struct Section{} {{
      static constexpr i64 first = {}, end = {};
{}      using Stores = List<{}>;
      struct Loads {{
{}        template <class Chunk>
        __forceinline__ void fetch(const Chunk& chunk, const InputArgument* inputs) {{
{}        }}
        template <class Chunk>
        static __forceinline__ void prefetch(const Chunk& chunk, const InputArgument* inputs) {{
{}        }}
      }};
{}      using RingInputs = List<{}>;
      template <class Chunk, class Store>
      static __forceinline__ void apply(const Chunk& chunk, const InputArgument* inputs, const Loads& loads,
                                        const float* sums, const float* partners, Store store) {{
{}      }}
    }};
)",
                       number, section_.first, fusion_.is_uncut() ? 0 : section_.end, stores, fmt::join(names, ", "),
                       members_, fetches_, prefetches_, ring_structs_, fmt::join(ring_names_, ", "), body_);
  }

 private:
  int columns_of(const View& view) const {
    return View{.shift = view.shift + (view.is_of_blocks ? 3 : 0)}.scaled(chunk_columns_);
  }
  static std::string chunk_of(const View& view) {
    return view.shift == 0 ? "chunk" : fmt::format("chunk.template scaled<{}>()", view.shift);
  }
  // Sums that are stored as they are pass for F32, whose encoding changes no bit.
  std::string format_of(int argument) const {
    return format_name(fusion_.is_bare() ? DataType::f32 : fusion_.arguments[argument].stored.storage.type);
  }

  std::string access(const Step& step) const {
    const Access access = access_of(fusion_, section_, step, plan_.swapped);
    return fmt::format("Access{{{}, {}, {}, {}}}", access.rows, access.columns, access.contiguous, access.paired);
  }
  std::string window(const View& view) const {
    return fmt::format("Window{{{}, {}, {}, {}}}", columns_of(view), view.first, view.period, view.phase);
  }
  std::string column(const View& view) const {
    return view.is_broadcast ? "0" : fmt::format("logical_column<{}>({}, i)", window(view), chunk_of(view));
  }
  static std::string row(std::int64_t rows) { return rows == 1 ? "0" : "logical_row(chunk, i)"; }

  std::string store_struct(const StagedStore& store) const {
    return fmt::format(R"(      struct Store{0} {{
        static constexpr Format format = {1};
        static constexpr bool row_major = {2}, has_window = {9}, in_vectors = {10};
        static constexpr int argument = {0}, map = {3}, shift = {4}, columns = {5}, box_columns = {6}, first_word = {7}, first_byte = {8};
      }};
)",
                       store.argument, format_of(store.argument), store.lines.along_rows, store.map, store.shift,
                       store.columns, store.box_columns, store.first_word, store.first_byte, store.has_window,
                       store.in_vectors);
  }

  std::string load(int id, const Step& step) {
    const int argument = step.argument;
    if (fusion_.arguments[argument].kind == Argument::Kind::value) return fmt::format("inputs[{}].value", argument);
    if (picks(fusion_, step))
      return fmt::format("pick<{}, {}, {}>({}, i, logical_row(chunk, i), inputs[{}].tensor)", format_of(argument),
                         access(step), window(step.view), chunk_of(step.view), argument);
    const auto ringed = std::ranges::find(plan_.ring_inputs, id, &RingInput::step);
    const bool is_ringed = setting_.uses_ring && ringed != plan_.ring_inputs.end();
    const std::string type =
        fmt::format("Loaded<{}, {}, {}>", format_of(argument),
                    is_ringed ? "Access{true, true, true, true}" : access(step), columns_of(step.view));
    members_ += fmt::format("        {} v{};\n", type, id);
    if (is_ringed) {
      add_ring_input(*ringed);
    } else {
      const std::string call = fmt::format("({}, inputs[{}].tensor);\n", chunk_of(step.view), argument);
      fetches_ += fmt::format("          v{}.fetch{}", id, call);
      if (const Access axes = access_of(fusion_, section_, step, plan_.swapped); axes.rows && axes.columns)
        prefetches_ += fmt::format("          {}::prefetch{}", type, call);
    }
    return fmt::format("loads.v{}[i]", id);
  }

  std::string look_up(int id, const Step& step) {
    const int table = step.argument;
    if (!plan_.fetches_rows(step))
      return fmt::format("look_up<{}, {}, {}, {}>({}, i, inputs + {})", format_of(table), format_of(table + 1),
                         access(step), window(step.view), chunk_of(step.view), table);
    members_ +=
        fmt::format("        Loaded<{}, {}, {}> v{};\n", format_of(table), access(step), columns_of(step.view), id);
    fetches_ += fmt::format("          v{}.template fetch_rows<{}, {}>({}, inputs + {});\n", id, format_of(table + 1),
                            window(step.view), chunk_of(step.view), table);
    return fmt::format("loads.v{}[i]", id);
  }

  void add_ring_input(const RingInput& input) {
    ring_names_.push_back(fmt::format("Input{}", input.argument));
    ring_structs_ += fmt::format(R"(      struct Input{0} {{
        static constexpr Format format = {1};
        static constexpr int argument = {0}, map = {2}, box_columns = {3}, bytes_before = {4};
        static auto& of(Loads& loads) {{ return loads.v{5}; }}
      }};
)",
                                 input.argument, format_of(input.argument), input.map,
                                 input.box_columns(chunk_columns_), input.bytes_before, input.step);
  }

  std::string draw(const Random& random, const Step& step) const {
    std::string seed = fmt::format("u64(inputs[{}].whole)", step.argument);
    if (const int input = step.argument + 1; random.seed_input)
      seed += fusion_.arguments[input].kind == Argument::Kind::seed
                  ? fmt::format(" + inputs[{}].whole", input)
                  : fmt::format(
                        " + load_integer<{0}>(inputs[{1}].tensor.data, chunk.batch * inputs[{1}].tensor.batch_stride)",
                        format_of(input), input);
    return fmt::format("epilogue::draw(epilogue::row_key({}, chunk.batch, {}), {})", seed, row(random.shape.rows),
                       column(step.view));
  }

  std::string element(int id, const Step& step) {
    const View& view = step.view;
    return std::visit(
        Match{[&](const Accumulator&) {
                const std::string sum = view.first == section_.first ? "sums[i]" : "partners[i]";
                return setting_.sums_are_integers && !fusion_.is_bare() ? fmt::format("float(__float_as_int({}))", sum)
                                                                        : sum;
              },
              [&](const Load&) { return load(id, step); }, [&](const Lookup&) { return look_up(id, step); },
              [&](const Index& index) {
                return fmt::format("float({})", index.axis == Axis::row ? row(index.count) : column(view));
              },
              [&](const Random& random) { return draw(random, step); },
              [&](const Spread& spread) {
                return fmt::format("v{}[i / {} * 4 + i % 4]", spread.operand, spread.block.columns / 2);
              },
              [&](const auto& /*function*/) {
                std::vector<std::string> operands;
                for (const NodeId operand : operands_of(step.node)) operands.push_back(name_of(operand));
                return node_expression(step.node, operands);
              }},
        step.node);
  }

  // Empty for a step that works element by element.
  std::string move(int id, const Step& step) const {
    if (const auto* take = std::get_if<Take>(&step.node))
      return fmt::format("take<{}, {}>(v{}, v{});", take->run, take->first / take->run, take->operand, id);
    if (const auto* join = std::get_if<Join>(&step.node))
      return fmt::format("give<{0}, 0>(v{1}, v{3}), give<{0}, 1>(v{2}, v{3});", join->runs[0], join->operands[0],
                         join->operands[1], id);
    if (const auto* reduce = std::get_if<Reduce>(&step.node))
      return fmt::format("reduce_blocks<{}>({}, v{}, v{});", reduction_type(reduce->reduction),
                         chunk_of(section_.steps[reduce->operand].view), reduce->operand, id);
    return {};
  }

  std::string statement(const Sink& sink) const {
    const std::string rest = fmt::format("({}, v{}, inputs[{}].tensor);", chunk_of(section_.steps[sink.step].view),
                                         sink.step, sink.argument);
    switch (sink.kind) {
      case Sink::Kind::staged: return fmt::format("store(Store{}{{}}, chunk, v{});", sink.argument, sink.step);
      case Sink::Kind::elements: return fmt::format("store_elements<{}>{}", format_of(sink.argument), rest);
      case Sink::Kind::bits: return fmt::format("store_bits<{}>{}", format_of(sink.argument), rest);
      case Sink::Kind::blocks: return fmt::format("store_blocks<{}>{}", format_of(sink.argument), rest);
      case Sink::Kind::partial: break;
    }
    const auto& reduce = std::get<Reduce>(fusion_.pass.graph.nodes[sink.node]);
    const bool over_rows = reduce.block.rows != 1, over_columns = reduce.block.columns != 1;
    return fmt::format("store_partials<{}, {}, {}>{}", reduction_type(reduce.reduction),
                       plan_.swapped ? over_columns : over_rows, plan_.swapped ? over_rows : over_columns, rest);
  }

  void find_loops() {
    const std::vector<Step>& steps = section_.steps;
    is_array_.resize(steps.size());
    for (int id = 0; id < std::ssize(steps); ++id) {
      const Step& step = steps[id];
      const bool moves = !move(id, step).empty();
      const bool continues = id > 0 && !moves && move(id - 1, steps[id - 1]).empty() &&
                             count_of(id) == count_of(id - 1) && !std::holds_alternative<Spread>(step.node);
      loop_starts_.push_back(continues ? loop_starts_.back() : id);
      is_array_[id] = moves;
      for (const NodeId operand : operands_of(step.node))
        if (operand < loop_starts_[id]) is_array_[operand] = true;
    }
    for (const Sink& sink : section_.sinks) is_array_[sink.step] = true;
  }

  int count_of(int id) const { return columns_of(section_.steps[id].view) / 2; }
  std::string name_of(int id) const { return fmt::format("v{}{}", id, is_array_[id] ? "[i]" : ""); }

  void add(int id) {
    const Step& step = section_.steps[id];
    if (loop_starts_[id] == id) close_loop();
    if (is_array_[id]) body_ += fmt::format("        float v{}[{}];\n", id, count_of(id));
    if (const std::string moving = move(id, step); moving.empty()) {
      loop_count_ = count_of(id);
      loop_ +=
          fmt::format("          {}{} = {};\n", is_array_[id] ? "" : "const float ", name_of(id), element(id, step));
    } else {
      body_ += fmt::format("        {}\n", moving);
    }
    for (const Sink& sink : section_.sinks)
      if (sink.step == id) after_loop_ += fmt::format("        {}\n", statement(sink));
  }

  void close_loop() {
    if (!loop_.empty())
      body_ +=
          fmt::format("#pragma unroll\n        for (int i = 0; i < {}; ++i) {{\n{}        }}\n", loop_count_, loop_);
    body_ += after_loop_;
    loop_.clear(), after_loop_.clear();
  }

  const ChunkPlan& plan_;
  const Fusion& fusion_;
  const Section& section_;
  const std::vector<StagedStore>& stores_;
  int chunk_columns_, loop_count_ = 0;
  EpilogueSetting setting_;
  std::vector<int> loop_starts_;
  std::vector<bool> is_array_;
  std::vector<std::string> ring_names_;
  std::string ring_structs_, members_, fetches_, prefetches_, body_, loop_, after_loop_;
};

}  // namespace

std::string epilogue_struct(const ChunkPlan& plan, int chunk_columns, EpilogueSetting setting) {
  const ChunkLayout layout = plan.lay_out(chunk_columns);
  const std::vector<Section>& sections = plan.fusion->sections;
  std::string text;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    text += SectionWriter(plan, sections[i], layout.stores[i], chunk_columns, setting).text(i);
    names.push_back(fmt::format("Section{}", i));
  }
  const std::optional<WrittenTriangle>& written = plan.fusion->pass.written;
  const int triangle = !written ? 0 : written->triangle == Triangle::lower ? 1 : -1;
  return fmt::format(R"(  struct Epilogue {{
    static constexpr Mask mask{{{}, {}, {}, {}}};
{}    using Sections = List<{}>;
  }};
)",
                     plan.fusion->scatters(), triangle, written ? written->column_shift : 0,
                     plan.fusion->pass.spreads_rows, text, fmt::join(names, ", "));
}

}  // namespace stiletto::gpu
