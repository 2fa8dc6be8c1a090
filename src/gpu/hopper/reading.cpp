#include "gpu/hopper/reading.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "gpu/kernels/hopper/arguments.cuh"
#include "gpu/route.h"
#include "numeric/types.h"

namespace stiletto::gpu {
namespace {

using prepare::Part;
using prepare::Preparation;
using prepare::Which;

constexpr int longest_run = 128;  // FP8 sums lose bits over more.

bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }
bool is_half(DataType type) { return type == DataType::f16 || type == DataType::bf16; }
bool is_byte(DataType type) { return type == DataType::s8 || type == DataType::u8; }

bool wgmma_multiplies(DataType a, DataType b, Math math) {
  const auto is_tf32 = [&](DataType type) {
    return type == DataType::tf32 || (type == DataType::f32 && math == Math::tf32);
  };
  return (is_half(a) && a == b) || (is_fp8(a) && is_fp8(b)) || (is_byte(a) && is_byte(b)) || (is_tf32(a) && is_tf32(b));
}

// Whether its codes are its values, but for F32 scales.
bool needs_no_decoding(const Source& source) {
  return !source.zero_points && (!source.scales || source.scales->storage.type == DataType::f32);
}

int box_depth(DataType type) { return int{step_bytes} * 8 / bits_of(type); }

bool changes_within(const std::optional<Scales>& scales, int depth, const Contraction& contraction) {
  return scales && depth_of(*scales, contraction) != Block::whole && depth_of(*scales, contraction) % depth != 0;
}

// F16 has too small a range for powers of two.
bool holds_values(const Source& source, DataType type) {
  const bool has_powers = source.scales && source.scales->storage.type == DataType::ue8m0;
  return (!has_powers || format_of(type).exponent_bits == 8) && prepare::decodes_exactly(source, type);
}

std::optional<std::string> obstacle_to_groups(const Contraction& c, const Reading& reading) {
  if (!c.groups || c.groups->divides_rows()) return std::nullopt;
  if (reading.feed != Feed::nothing) return "it does not decode under groups along K";
  if (has_ragged_steps(c) && !is_half(c.b.storage.type)) return "only 16-bit groups along K can end within a step";
  for (const std::optional<Scales>& scales : {c.a.scales, c.b.scales})
    if (scales &&
        (has_ragged_steps(c) || (scales->block_depth != Block::whole && c.groups->multiple % scales->block_depth != 0)))
      return "a group along K could end within a block of scales";
  return std::nullopt;
}

std::variant<Reading, std::string> decoding_of(const Contraction& c) {
  const DataType codes = c.a.storage.type, other = c.b.storage.type;
  const bool as_they_are = wgmma_multiplies(codes, other, c.math);
  Reading reading{Feed::decoded, as_they_are      ? codes
                                 : is_fp8(other)  ? DataType::e4m3
                                 : is_byte(other) ? DataType::s8
                                                  : other};
  Source unscaled = c.a;
  unscaled.scales.reset();
  const bool is_looked_up = bits_of(other) == 8 && (as_they_are || bits_of(codes) <= 4) && !c.a.zero_points;
  if (bits_of(codes) < 2 || bits_of(codes) > 8 || codes == DataType::ue8m0 || codes == DataType::ue4m3 ||
      !(is_half(other) || is_looked_up) || !holds_values(unscaled, reading.values))
    return fmt::format("it cannot decode {} in registers beside {}", name_of(codes), name_of(other));
  if (c.a.zero_points && (c.a.zero_points->block_rows != 1 || bits_of(c.a.zero_points->storage.type) > 8))
    return "it reads only zero points of at most 8 bits, and one for each row";
  if (c.a.scales && c.a.scales->storage.type != DataType::f32) {
    if (c.a.scales->block_rows != 1) return "scales for blocks of several rows must be F32";
    reading.folds_scales = is_half(other) && holds_values(c.a, other);
  }
  return reading;
}

int run_of(const Contraction& c, const Reading& reading) {
  const std::optional<Scales> of_a = reading.folds_scales ? std::nullopt : c.a.scales;
  if (!of_a && !c.b.scales && c.math != Math::three_tf32 && (!is_fp8(reading.values) || c.fast_accumulation)) return 0;
  if (reading.feed == Feed::nothing) return box_depth(c.b.storage.type);
  std::int64_t run = std::min(longest_run, 2 * box_depth(c.b.storage.type));
  for (const std::optional<Scales>& scales : {of_a, c.b.scales})
    if (scales && depth_of(*scales, c) != Block::whole) run = std::gcd(run, scales->block_depth);
  return static_cast<int>(run);
}

const Source& source_of(const Contraction& contraction, Which which) {
  return which == Which::a ? contraction.a : contraction.b;
}

std::optional<Feed> feed_of(const Preparation& preparation, bool swapped) {
  const auto reading = reading_of(oriented(product_of(preparation.contraction()), swapped));
  return reading.index() == 0 ? std::optional(std::get<Reading>(reading).feed) : std::nullopt;
}

// Whether the kernel's spare warps can gather A as it lies. They copy bits, and so cannot round F32.
bool can_gather(const Contraction& c) {
  const Storage& storage = c.a.storage;
  if (!c.gather || c.gather->rows == 0 || bits_of(storage.type) < 8 || storage.type == DataType::f32 || c.a.positions)
    return false;
  const Lines lines(storage, 1, c.gather->rows, c.k);
  return lines.along_rows && lines.tma_can_store() && lines.line_stride * lines.element_bytes < std::int64_t{1} << 31;
}

// Both operands in the narrowest type that holds their values. One that wgmma can take beside that stays as it is.
std::optional<Preparation> fully_decoded(Preparation dense) {
  for (const Which which : {Which::a, Which::b}) dense.decompress(which);
  const Contraction& c = dense.contraction();
  const bool has_fp8 = is_fp8(c.a.storage.type) || is_fp8(c.b.storage.type);
  const bool has_f16 = c.a.storage.type == DataType::f16 || c.b.storage.type == DataType::f16;
  for (const DataType type : {DataType::s8, DataType::e4m3, DataType::f16, DataType::bf16, DataType::tf32}) {
    if ((type == DataType::e4m3 && !has_fp8) || (type == DataType::f16 && !has_f16)) continue;
    Preparation decoded = dense;
    const auto brings = [&](Which which) {
      const Source& source = source_of(c, which);
      if (needs_no_decoding(source) && wgmma_multiplies(source.storage.type, type, c.math)) return true;
      if (!holds_values(source, type)) return false;
      decoded.decode(which, type);
      return true;
    };
    if (brings(Which::a) && brings(Which::b) && feed_of(decoded, false) == Feed::nothing) return decoded;
  }
  return std::nullopt;
}

std::vector<Recipe> typed_recipes(const Preparation& preparation) {
  std::vector<Recipe> recipes = {{preparation}};
  const Contraction& c = preparation.contraction();
  const std::optional<Feed> straight = feed_of(preparation, false), swapped = feed_of(preparation, true);
  if (straight == Feed::nothing || straight == Feed::positions || swapped == Feed::positions) return recipes;

  // The weights can be decoded in registers whatever they are, if the other operand has 16 bits.
  const Which wider = bits_of(c.a.storage.type) < bits_of(c.b.storage.type) ? Which::b : Which::a;
  if (const Source& other = source_of(c, wider);
      bits_of(other.storage.type) <= 8 && !other.positions && holds_values(other, DataType::bf16)) {
    Preparation widened = preparation;
    widened.decode(wider, DataType::bf16);
    recipes.push_back({widened, "_widened"});
  }
  if (std::optional<Preparation> decoded = fully_decoded(preparation)) recipes.push_back({*decoded, "_decoded"});
  return recipes;
}

}  // namespace

std::int64_t depth_of(const Scales& scales, const Contraction& contraction) {
  const bool restarts = contraction.groups && !contraction.groups->divides_rows();
  return scales.block_depth >= contraction.k && !restarts ? Block::whole : scales.block_depth;
}

bool has_ragged_steps(const Contraction& contraction) {
  const std::optional<GroupTable>& groups = contraction.groups;
  return groups && !groups->divides_rows() && groups->multiple % box_depth(contraction.b.storage.type) != 0;
}

Contraction oriented(Contraction product, bool swapped) {
  if (swapped) std::swap(product.m, product.n), std::swap(product.a, product.b);
  return product;
}

std::variant<Reading, std::string> reading_of(const Contraction& oriented) {
  const Source &a = oriented.a, &b = oriented.b;
  const DataType type = b.storage.type;
  if (!wgmma_multiplies(type, type, oriented.math) || !needs_no_decoding(b) || b.positions)
    return fmt::format("wgmma cannot read this operand of {} from shared memory", name_of(type));
  if (oriented.sums == DataType::f64 || oriented.math == Math::xor_count ||
      (oriented.sums == DataType::s32 && !is_byte(type)))
    return fmt::format("wgmma cannot give these sums of {}", name_of(oriented.sums));
  if (changes_within(b.scales, box_depth(type), oriented))
    return fmt::format("scales change every {} values of K, which is no multiple of a step's {}", b.scales->block_depth,
                       box_depth(type));

  if (a.positions && a.storage.type == DataType::f32)
    return "sparse f32 keeps two values of four, and the tensor cores take one of two";

  std::variant<Reading, std::string> result = Reading{a.positions ? Feed::positions : Feed::nothing, a.storage.type};
  if (!wgmma_multiplies(a.storage.type, type, oriented.math) || !needs_no_decoding(a) ||
      changes_within(a.scales, box_depth(type), oriented))
    result = a.positions ? "the sparse tensor cores cannot multiply these operands" : decoding_of(oriented);
  if (auto* reading = std::get_if<Reading>(&result)) {
    reading->run = run_of(oriented, *reading);
    if (windows_of(oriented) != nullptr && reading->feed != Feed::nothing) return "it does not decode in a convolution";
    if (auto reason = obstacle_to_groups(oriented, *reading)) return *reason;
    if (reading->run % (box_depth(type) / 4) != 0) return "scales change within one instruction";
  }
  return result;
}

std::vector<SidecarSource> sidecars_of(const Contraction& oriented, const Reading& reading) {
  const Source& a = oriented.a;
  std::vector<SidecarSource> sidecars;
  const auto add = [&](Part part, Storage storage, std::int64_t block_depth) {
    const std::int64_t blocks = divide_up(oriented.k, block_depth);
    if (blocks == 1) storage.column_stride = 0;
    sidecars.push_back({part, storage.type, block_depth, Lines(storage, oriented.batch_count, oriented.m, blocks)});
  };
  if (a.positions) add(Part::positions, *a.positions, bits_of(a.storage.type) == 32 ? 16 : 32);
  if (reading.feed != Feed::decoded) return sidecars;
  if (a.scales && a.scales->block_rows == 1) add(Part::scales, a.scales->storage, depth_of(*a.scales, oriented));
  if (a.zero_points) add(Part::zero_points, a.zero_points->storage, depth_of(*a.zero_points, oriented));
  return sidecars;
}

std::vector<Recipe> recipes_for(const Preparation& plain) {
  if (windows_of(plain.contraction()) != nullptr) return {{plain}};
  Preparation gathered = plain;
  gathered.gather_rows();
  std::vector<Recipe> recipes = typed_recipes(gathered);
  const auto serves = [](const Recipe& recipe) {
    return feed_of(recipe.preparation, false) || feed_of(recipe.preparation, true);
  };
  // Each sums in an order of its own.
  if (const auto first = std::ranges::find_if(recipes, serves);
      plain.contraction().batch_invariant && first != recipes.end())
    recipes.erase(first + 1, recipes.end());
  if (can_gather(plain.contraction()) && serves(recipes.front())) recipes.push_back({plain, "_gathering"});
  return recipes;
}

void make_addressable(Preparation& preparation, const Reading& reading, bool swapped) {
  const Contraction product = product_of(preparation.contraction());
  if (windows_of(product) != nullptr) return;
  for (const Which which : {Which::a, Which::b}) {
    if (which == Which::a && product.gather) continue;
    const Lines lines = lines_of(source_of(product, which), product, which == Which::a ? product.m : product.n);
    // Only 16-bit wgmma can read lines that run across K, and a box cannot start at just any place in a line.
    const bool starts_anywhere = which == Which::a && product.groups && product.groups->shares_rows();
    const bool must_run_along = reading.feed != Feed::nothing || !is_half(reading.values) || starts_anywhere;
    const bool along_k = !has_ragged_steps(product) && (must_run_along || lines.along_rows);
    if (!lines.tma_can_load() || along_k != lines.along_rows) preparation.align(which, Part::elements, along_k);
  }
  const bool starts_anywhere = !swapped && product.groups && product.groups->shares_rows();
  for (const SidecarSource& sidecar : sidecars_of(oriented(product, swapped), reading))
    if (!sidecar.lines.tma_can_load() || (starts_anywhere && !sidecar.lines.along_rows))
      preparation.align(swapped ? Which::b : Which::a, sidecar.part, starts_anywhere);
}

}  // namespace stiletto::gpu
