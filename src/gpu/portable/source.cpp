#include "gpu/portable/source.h"

#include <fmt/core.h>

#include "gpu/epilogue_source.h"
#include "gpu/groups.h"
#include "gpu/node_source.h"
#include "gpu/portable/windows.h"
#include "gpu/source_text.h"
#include "numeric/types.h"

namespace stiletto::gpu::portable {
namespace {

bool counts_in_integers(Unit unit) { return unit == Unit::int8 || unit == Unit::bits; }

// Such as "%4, %5" for the next two operands of an asm statement.
std::string take_operands(int count, int& next) {
  std::string list;
  for (int i = 0; i < count; ++i) list += fmt::format("{}%{}", i > 0 ? ", " : "", next++);
  return list;
}

std::string multiply_statement(const Recipe& recipe, std::string_view sum_type, int registers) {
  const Contraction& contraction = recipe.preparation.contraction();
  const bool is_sparse = recipe.is_sparse(), swaps = contraction.b.positions.has_value();
  const char* count = contraction.math == Math::xor_count ? ".xor.popc" : ".and.popc";
  const std::string name =
      fmt::format("m16n8k{0}.row.col.{1}.{2}.{3}.{1}{4}", recipe.instruction_depth(), sum_type,
                  identifier_of((swaps ? recipe.b : recipe.a).multiplied_as),
                  identifier_of((swaps ? recipe.a : recipe.b).multiplied_as), recipe.unit == Unit::bits ? count : "");
  int next = 0;
  const std::string sums = take_operands(registers, next), left = take_operands(4, next);
  const std::string right = take_operands(is_sparse ? 4 : 2, next);
  std::string written;
  for (int i = 0; i < registers; ++i)
    written += fmt::format(R"({}"+{}"(sums[{}]))", i > 0 ? ", " : "", sum_type == "f32" ? 'f' : 'r', i);
  return fmt::format(R"(asm({0}.sync.aligned.{1} {{{2}}}, {{{3}}}, {{{4}}}, {{{2}}}{5};"
          : {6}
          : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(right[0]), "r"(right[1]){7}))",
                     is_sparse ? R"(STILETTO_SPARSE_MMA ")" : R"("mma)", name, sums, left, right,
                     is_sparse ? fmt::format(", %{}, 0", next) : "", written,
                     is_sparse ? R"(, "r"(right[2]), "r"(right[3]), "r"(positions))" : "");
}

std::string instruction_struct(const Recipe& recipe, const Config& config) {
  const Unit unit = recipe.unit;
  if (unit == Unit::f32) return {};
  const bool is_half = unit == Unit::f16 && recipe.preparation.contraction().sums == DataType::f16 && !config.promotes;
  const std::string_view sum_type = is_half ? "f16" : counts_in_integers(unit) ? "s32" : "f32";
  const int registers = is_half ? 2 : 4;
  const bool is_double = unit == Unit::f64;
  return fmt::format(R"(  struct Instruction {{
    using Register = {};
    static constexpr int depth = {}, registers = {};
    static void multiply(Register (&sums)[registers], const auto* upper, const auto* lower, const auto* right,
                         const u32& positions) {{
      {};
    }}
  }};
)",
                     is_double           ? "double"
                     : sum_type == "f32" ? "float"
                                         : "int",
                     recipe.instruction_depth(), registers,
                     is_double ? "portable::multiply_doubles(sums, upper, lower, right)"
                               : multiply_statement(recipe, sum_type, registers));
}

std::string part_struct(std::string_view name, const Storage* part, int first_byte, int segment_depth) {
  if (part == nullptr) return fmt::format("    using {} = portable::Absent;\n", name);
  return fmt::format(R"(    struct {} {{
      static constexpr Format format = {};
      static constexpr int first_byte = {}, segment_depth = {};
    }};
)",
                     name, format_name(part->type), first_byte, segment_depth);
}

std::string operand_struct(prepare::Which which, const Recipe& recipe, const Config& config, bool is_gated) {
  const Contraction& contraction = recipe.preparation.contraction();
  const bool is_a = which == prepare::Which::a, gathers = is_a && contraction.gather;
  const Source& source = is_a ? contraction.a : contraction.b;
  const Reading& reading = is_a ? recipe.a : recipe.b;
  const Panel& panel = is_a ? config.a : config.b;
  const int segment_depth = config.segment_depth;
  constexpr const char* loaders[] = {"Panel", "Window", "Element"};
  const char name = is_a ? 'A' : 'B';
  Scales blocks{.block_depth = source.positions ? depth_of_positions(source) : Block::whole};
  if (const Scales* own = blocks_of(source)) blocks = *own;
  const std::string parts =
      part_struct("Scales", source.scales ? &source.scales->storage : nullptr, panel.scales_byte, segment_depth) +
      part_struct("ZeroPoints", source.zero_points ? &source.zero_points->storage : nullptr, panel.zero_points_byte,
                  segment_depth) +
      part_struct("Positions", source.positions ? &*source.positions : nullptr, panel.positions_byte,
                  depth_of_positions(source));
  return fmt::format(R"(  struct {} {{
    static constexpr Format format = {}, multiplied_as = {};
    static constexpr bool k_major = {}, transposes = {}, gathers = {}, is_gated = {};
    static constexpr int rows = {}, first_byte = {}, pitch = {}, swizzle = {};
    static constexpr i64 block_rows = {}, block_depth = {};  // A depth of 0 stands for all of K.
    template <class Kernel>
    using Loader = portable::{}Loader<Kernel, {}>;
{}{}  }};
)",
                     name, format_name(reading.panel_type), format_name(reading.multiplied_as), reading.k_major,
                     panel.transposes, gathers, is_gated, panel.rows, panel.first_byte, panel.pitch, panel.swizzle,
                     blocks.block_rows, blocks.block_depth != Block::whole ? blocks.block_depth : 0,
                     loaders[static_cast<int>(reading.loader)], name, parts,
                     reading.loader == Loader::panel ? "" : Mapping(contraction, which).source("Map"));
}

}  // namespace

KernelSource source_of(const Recipe& recipe, const Config& config, const std::shared_ptr<const Fusion>& fusion,
                       int compute_capability) {
  const Contraction& contraction = recipe.preparation.contraction();
  const std::optional<GroupTable>& groups = contraction.groups;
  const Tiling& tiling = config.tiling;
  const bool has_integers = counts_in_integers(recipe.unit) && !config.promotes;
  const char* narrow_sum = has_integers ? "u32" : "float";  // Unsigned, so that they wrap.
  std::string text =
      fmt::format(R"(  using Arguments = portable::Arguments<{}>;
  using Sum = {};
  static constexpr int threads = {}, warps_down = {}, warps_across = {}, chunk_columns = {};
  static constexpr int depth = {}, segment_depth = {}, stages = {}, stage_bytes = {};
  static constexpr bool promotes = {}, groups_divide_rows = {}, groups_divide_depth = {};
  static constexpr GroupKind group_kind = {};
)",
                  fusion->arguments.size(), recipe.unit == Unit::f64 ? "double" : narrow_sum, tiling.threads(),
                  tiling.warps_down, tiling.warps_across, config.chunk_columns, config.depth, config.segment_depth,
                  config.stages, config.stage_bytes, config.promotes, groups && groups->divides_rows(),
                  groups && !groups->divides_rows(), kind_name(groups ? groups->kind : Grouping::row_ends));
  text += operand_struct(prepare::Which::a, recipe, config, false);
  text += operand_struct(prepare::Which::b, recipe, config, fusion->is_gated);
  text += instruction_struct(recipe, config) +
          epilogue_struct(ChunkPlan(fusion, false), config.chunk_columns, {.sums_are_integers = has_integers});
  const bool is_fma = recipe.unit == Unit::f32;
  return assemble(
      {"stiletto_portable_gemm",
       {"portable/gemm.cuh", is_fma ? "portable/fma_product.cuh" : "portable/tensor_product.cuh", "chunk_loads.cuh",
        "primitives.cuh"},
       text,
       "Config::threads, 1",
       fmt::format("portable::gemm<Config, portable::{}Product<Config>>(arguments)", is_fma ? "Fma" : "Tensor")},
      compute_capability);
}

}  // namespace stiletto::gpu::portable
