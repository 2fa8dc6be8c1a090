#include "gpu/standalone/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "gpu/groups.h"
#include "gpu/source_text.h"

namespace stiletto::gpu::standalone {
namespace {

// Columns are counted in 32 bits if a thread beyond the edge of any row then stays clear of their end.
constexpr std::int64_t max_narrow_columns = std::int64_t{1} << 30;

// Later blocks have no kernel to wait for, and would gain nothing from a prefetch.
constexpr int early_blocks_per_sm = 2;

// Blocks that look for their rows among groups stay for several tiles. Twice as many as fit a card even out its end.
constexpr int looking_threads_per_sm = 4096;

// The most steps that the groups' rows can take. Each span may end inside one.
std::int64_t most_steps(const Pass& pass, const GroupTable& groups, std::int64_t step_rows) {
  if (groups.kind == Grouping::row_counts) return pass.batch_count * divide_up(pass.m, step_rows);
  const std::int64_t spans = groups.kind == Grouping::row_ends ? pass.batch_count : divide_up(pass.m, groups.multiple);
  return std::min(pass.m, pass.m / step_rows + spans);
}

class StandaloneLaunch final : public Launch {
 public:
  StandaloneLaunch(Pass pass, Layout layout, Program program, const Target& target)
      : pass_(std::move(pass)), layout_(std::move(layout)), program_(std::move(program)), target_(target) {
    tiling_.rows = layout_.rows;
    tiling_.columns = layout_.columns;
    tiling_.strip_rows = layout_.strip_rows();
    tiling_.strips = layout_.strips();
    tiling_.segments = layout_.segments();
    tiling_.tiles = pass_.batch_count * tiling_.strips * tiling_.segments;
    tiling_.sweep_threads = layout_.sweep(layout_.columns).threads;
    tiling_.early_blocks = target_.pdl ? early_blocks_per_sm * target_.sm_count : 0;
    tiling_.by_step_rows = Divisor(layout_.step_rows());
    if (pass_.groups && looks_for_rows()) {
      tiling_.tiles = std::min(most_steps(pass_, *pass_.groups, layout_.step_rows()) * layout_.segments(),
                               std::int64_t{target_.sm_count} * looking_threads_per_sm / layout_.threads);
      tiling_.early_blocks = 0;
    } else if (loops_over_tiles()) {
      return;
    }
    tiling_.by_strips = Divisor(tiling_.strips);
    tiling_.by_segments = Divisor(tiling_.segments);
  }

  KernelSource source() const override {
    const bool is_wide = std::ranges::any_of(pass_.graph.shapes,
                                             [](epilogue::Shape shape) { return shape.columns > max_narrow_columns; });
    const bool is_f64 = pass_.graph.precision == DataType::f64;
    const std::string config =
        fmt::format(R"(  using Arguments = standalone::Arguments<{}>;
  using Column = {};
  using Real = {};
  static constexpr int lanes = {};
  static constexpr bool loops_over_tiles = {};

  static __forceinline__ void evaluate(const Arguments& arguments, const standalone::Team<Column, lanes>& team) {{
    using namespace standalone;
{}  }}
)",
                    program_.parameters.size(), is_wide ? "u64" : "u32", is_f64 ? "double" : "float",
                    layout_.team_is_block() ? 0 : layout_.lanes, loops_over_tiles(), program_.statements);
    return assemble(
        {"stiletto_standalone",
         {"standalone/groups.cuh", "standalone/triangle.cuh", is_f64 ? "primitives_f64.cuh" : "primitives.cuh"},
         config,
         launch_bounds(),
         layout_.grouping && looks_for_rows()
             ? fmt::format("standalone::evaluate_groups<Config, {}>(arguments)", kind_name(*layout_.grouping))
             : "standalone::evaluate_tiles<Config>(arguments)"},
        target_.compute_capability);
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    Arguments<max_arguments> arguments;
    static_cast<Tiling&>(arguments) = tiling_;
    if (pass_.groups) arguments.groups = bind_groups(*pass_.groups, pass_.batch_count, pass_.m, call.bindings);
    for (std::size_t i = 0; i < program_.parameters.size(); ++i)
      arguments.at[i] = argument_for(program_.parameters[i], call);
    kernel.launch(target_.looping_grid(static_cast<std::int64_t>(arguments.tiles), layout_.threads), call.stream,
                  &arguments);
  }

 private:
  bool looks_for_rows() const { return layout_.grouping && !layout_.strip; }
  bool loops_over_tiles() const {
    return looks_for_rows() || target_.limited || tiling_.tiles > std::numeric_limits<int>::max();
  }

  // The assembler makes room for more blocks by starting some loads only when others are back. That suits blocks that
  // load once. Those that loop are few, and are told so.
  std::string launch_bounds() const {
    const int threads = layout_.reduces_segments && layout_.team_is_block() ? max_threads : layout_.threads;
    return fmt::format("{}{}", threads, layout_.strip || layout_.sweep(layout_.columns).loops ? ", 1" : "");
  }

  Argument argument_for(Parameter parameter, const Call& call) const {
    using Kind = Parameter::Kind;
    const Stored& stored = (parameter.kind == Kind::output ? pass_.outputs : pass_.inputs)[parameter.index];
    const Bindings::Input found = find(stored.place, call.bindings, call.workspace);
    switch (parameter.kind) {
      case Kind::value:
        if (pass_.graph.precision == DataType::f64) return {.value_in_f64 = found.value};
        return {.value = static_cast<float>(found.value)};
      case Kind::whole_value: return {.integer = static_cast<i64>(found.value)};
      case Kind::table_rows: return {.integer = pass_.graph.inputs[parameter.index].rows};
      case Kind::input:
      case Kind::output: break;
    }
    return {.tensor = bind_tensor(found.data, stored.storage)};
  }

  Pass pass_;
  Layout layout_;
  Program program_;
  Target target_;
  Tiling tiling_{};
};

}  // namespace

std::shared_ptr<const Launch> make_launch(const Pass& pass, const Layout& layout, Program program,
                                          const Target& target) {
  return std::make_shared<StandaloneLaunch>(pass, layout, std::move(program), target);
}

}  // namespace stiletto::gpu::standalone
