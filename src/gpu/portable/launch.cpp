#include "gpu/portable/launch.h"

#include <algorithm>
#include <utility>

#include "gpu/groups.h"
#include "gpu/portable/schedule.h"
#include "gpu/portable/source.h"
#include "gpu/portable/windows.h"

namespace stiletto::gpu::portable {
namespace {

int side_of(Triangle triangle) { return triangle == Triangle::lower ? 1 : -1; }

OperandArguments bind_operand(const Bindings::Operand& pointers, const Source& source, bool may_skip_zeros) {
  const bool skips = may_skip_zeros && source.form.structure == Structure::triangular;
  return {
      .elements = bind_tensor(pointers.data, source.storage),
      .scales = bind_scales(pointers, source),
      .zero_points = source.zero_points ? bind_tensor(pointers.zero_points, source.zero_points->storage) : Strided{},
      .positions = source.positions ? bind_tensor(pointers.positions, *source.positions) : Strided{},
      .nonzero = {skips ? side_of(source.form.triangle) : 0, source.row_shift, source.depth_shift}};
}

class PortableLaunch final : public Launch {
 public:
  PortableLaunch(Choice choice, Slicing slicing, std::vector<Argument> epilogue, const Target& target)
      : choice_(std::move(choice)), slicing_(slicing), epilogue_(std::move(epilogue)), target_(target) {}

  KernelSource source() const override {
    return source_of(*choice_.recipe, choice_.config, choice_.route->fusion, target_.compute_capability);
  }

  unsigned shared_bytes() const override {
    return slicing_.phase == Phase::add_slices ? choice_.config.bytes_for_sums(strip_rows)
                                               : choice_.config.shared_bytes();
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    const Recipe& recipe = *choice_.recipe;
    const Contraction& contraction = recipe.preparation.contraction();
    auto arguments = bind_arguments(contraction, *choice_.route->fusion, epilogue_, slicing_, call);
    arguments.product.a.is_aligned = recipe.a.is_aligned, arguments.product.b.is_aligned = recipe.b.is_aligned;
    kernel.launch(shape(contraction), call.stream, &arguments);
  }

 private:
  LaunchShape shape(const Contraction& contraction) const {
    const Tiling& tiling = choice_.config.tiling;
    const int parts = slicing_.phase == Phase::add_slices ? tiling.rows / strip_rows : choice_.slices;
    std::int64_t blocks = count_tiles(contraction, choice_.config) * parts;
    // A block reads the table of groups from its start, so there each stays for many tiles.
    if (contraction.groups) blocks = std::min<std::int64_t>(blocks, std::int64_t{target_.sm_count} * tiling.resident);
    LaunchShape grid = target_.looping_grid(blocks, tiling.threads());
    grid.shared_bytes = shared_bytes();
    return grid;
  }

  Choice choice_;
  Slicing slicing_;
  std::vector<Argument> epilogue_;
  Target target_;
};

}  // namespace

std::vector<Slicing> phases_of(int slices, std::size_t slots) {
  if (slices == 1) return {{Phase::whole, slices, slots}};
  return {{Phase::store_slices, slices, slots}, {Phase::add_slices, slices, slots}};
}

Arguments<max_epilogue_arguments> bind_arguments(const Contraction& contraction, const Fusion& fusion,
                                                 std::span<const Argument> epilogue, const Slicing& slicing,
                                                 const Call& call) {
  const bool zeros_add_nothing = contraction.math != Math::xor_count;
  Arguments<max_epilogue_arguments> arguments{
      .product = {.a = bind_operand(call.a, contraction.a, zeros_add_nothing),
                  .b = bind_operand(call.b, contraction.b, zeros_add_nothing && !fusion.is_gated),
                  .batch_count = contraction.batch_count,
                  .k = contraction.k,
                  .phase = slicing.phase,
                  .slices = static_cast<u32>(slicing.slices),
                  .slots = call.workspace + slicing.slots},
      .epilogue = {contraction.m, fusion.columns}};
  ProductArguments& product = arguments.product;
  if (const std::optional<GroupTable>& groups = contraction.groups)
    product.groups = bind_groups(*groups, contraction.batch_count,
                                 groups->divides_rows() ? contraction.m : contraction.k, call.bindings);
  if (contraction.gather) product.gather = bind_indices(call.bindings.gather, *contraction.gather);
  if (const std::optional<WrittenTriangle>& written = fusion.pass.written)
    product.written = {side_of(written->triangle), 0, written->column_shift};
  if (find_windows(contraction) != nullptr) {
    product.a.map = Mapping(contraction, prepare::Which::a).map,
    product.b.map = Mapping(contraction, prepare::Which::b).map;
    product.spread = bind_spread(contraction);
  }
  bind_epilogue(epilogue, false, call, arguments.epilogue.inputs);
  return arguments;
}

LaunchList::Contents launches_for(const Choice& choice, const Target& target) {
  const Config& config = choice.config;
  Arena arena = choice.route->arena;
  std::size_t slots = 0;
  if (choice.slices > 1)
    slots = arena.take(count_tiles(choice.recipe->preparation.contraction(), config) * choice.slices *
                       config.tiling.rows * config.tiling.columns * config.sum_bytes);
  const Sequel sequel(*choice.route, {16, config.chunk_columns}, arena, target);

  LaunchList::Contents contents{.gpu = target.gpu};
  for (const Slicing& slicing : phases_of(choice.slices, slots))
    contents.launches.push_back(std::make_shared<PortableLaunch>(choice, slicing, sequel.arguments(), target));
  sequel.append_to(contents);
  return contents;
}

}  // namespace stiletto::gpu::portable
