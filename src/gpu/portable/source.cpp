#include "gpu/portable/source.h"

#include <fmt/core.h>

#include "gpu/epilogue_source.h"
#include "gpu/groups.h"
#include "gpu/node_source.h"
#include "gpu/source_text.h"
#include "numeric/types.h"

namespace stiletto::gpu::portable {
namespace {

bool counts_in_integers(Unit unit) { return unit == Unit::int8 || unit == Unit::bits; }

std::string instruction_struct(const Recipe& recipe, const Config& config) {
  const Contraction& contraction = recipe.preparation.contraction();
  const Unit unit = recipe.unit;
  if (unit == Unit::f32) return {};
  const bool is_half = unit == Unit::f16 && contraction.sums == DataType::f16 && !config.promotes;
  const bool is_float = !is_half && !counts_in_integers(unit);
  std::string statement = "portable::multiply_doubles(d, upper, lower, right)";
  if (unit != Unit::f64) {
    const char* count = contraction.math == Math::xor_count ? ".xor.popc" : ".and.popc";
    const char* registers = is_half ? "{%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1}"
                                    : "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}";
    std::string sums;
    for (int i = 0; i < (is_half ? 2 : 4); ++i)
      sums += fmt::format(R"({}"+{}"(d[{}]))", i > 0 ? ", " : "", is_float ? 'f' : 'r', i);
    const char* integer_or_half = is_half ? "f16" : "s32";
    statement =
        fmt::format(R"(asm("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1}{4} {5};"
          : {6}
          : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(right[0]), "r"(right[1])))",
                    slice_depth(unit), is_float ? "f32" : integer_or_half, identifier_of(recipe.a.multiplied_as),
                    identifier_of(recipe.b.multiplied_as), unit == Unit::bits ? count : "", registers, sums);
  }
  const char* real = unit == Unit::f64 ? "double" : "float";
  return fmt::format(R"(  struct Instruction {{
    using Register = {};
    static constexpr int depth = {}, registers = {};
    static void multiply(Register (&d)[registers], const auto* upper, const auto* lower, const auto* right) {{
      {};
    }}
  }};
)",
                     is_float ? real : "int", slice_depth(unit), is_half ? 2 : 4, statement);
}

std::string part_struct(std::string_view name, const std::optional<Scales>& part, int first_byte) {
  if (!part) return fmt::format("    using {} = portable::Absent;\n", name);
  return fmt::format(R"(    struct {} {{
      static constexpr Format format = {};
      static constexpr int first_byte = {};
    }};
)",
                     name, format_name(part->storage.type), first_byte);
}

// A block depth of 0 stands for all of K.
std::string operand_struct(char name, const Source& source, const Reading& reading, const Panel& panel, bool gathers,
                           bool is_gated) {
  const Scales* blocks = blocks_of(source);
  return fmt::format(R"(  struct {} {{
    static constexpr Format format = {}, multiplied_as = {};
    static constexpr bool k_major = {}, transposes = {}, gathers = {}, is_gated = {};
    static constexpr int rows = {}, first_byte = {}, pitch = {}, swizzle = {};
    static constexpr i64 block_rows = {}, block_depth = {};
{}{}  }};
)",
                     name, format_name(source.storage.type), format_name(reading.multiplied_as), reading.k_major,
                     panel.transposes, gathers, is_gated, panel.rows, panel.first_byte, panel.pitch, panel.swizzle,
                     blocks != nullptr ? blocks->block_rows : 1,
                     blocks != nullptr && blocks->block_depth != Block::whole ? blocks->block_depth : 0,
                     part_struct("Scales", source.scales, panel.scales_byte),
                     part_struct("ZeroPoints", source.zero_points, panel.zero_points_byte));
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
  text += operand_struct('A', contraction.a, recipe.a, config.a, contraction.gather.has_value(), false);
  text += operand_struct('B', contraction.b, recipe.b, config.b, false, fusion->is_gated);
  text += instruction_struct(recipe, config) +
          epilogue_struct(ChunkPlan(fusion, false), config.chunk_columns, {.sums_are_integers = has_integers});
  const bool is_fma = recipe.unit == Unit::f32;
  return assemble(
      {"stiletto_portable_gemm",
       {"portable/gemm.cuh", is_fma ? "portable/fma_product.cuh" : "portable/tensor_product.cuh", "chunk_loads.cuh",
        "primitives.cuh"},
       text,
       fmt::format("Config::threads, {}", tiling.resident),
       fmt::format("portable::gemm<Config, portable::{}Product<Config>>(arguments)", is_fma ? "Fma" : "Tensor")},
      compute_capability);
}

}  // namespace stiletto::gpu::portable
