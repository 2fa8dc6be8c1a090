// Builds a contraction with its tensors, prepares it, and shows a test what an engine would then be given.
#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <limits>
#include <numeric>

#include "epilogue/builder.h"
#include "prepare/meaning.h"
#include "prepare/preparation.h"
#include "stiletto/sparse.h"
#include "support/backends.h"
#include "support/guarded_tensor.h"
#include "support/tensors.h"

namespace stiletto::prepare {

using enum DataType;
using std::int64_t;

inline constexpr Layout along_k = Layout::row_major, across_k = Layout::column_major;
inline constexpr double infinity = std::numeric_limits<double>::infinity(),
                        nan = std::numeric_limits<double>::quiet_NaN();

// Stands where an engine's plan would.
class Probe final : public Plan {
 public:
  explicit Probe(std::function<void(const Bindings&)> look = {}) : look_(std::move(look)) {}

  std::string variant() const override { return "probe"; }
  KernelDescription describe() const override { return {}; }
  void run(const Bindings& bindings, void* /*workspace*/, Stream /*stream*/) const override { look_(bindings); }

 private:
  std::function<void(const Bindings&)> look_;
};

inline testing::AssertionResult same(Matrices found, Matrices expected, double tolerance = 0) {
  if (found.values.size() != expected.values.size())
    return testing::AssertionFailure() << found.values.size() << " values, not " << expected.values.size();
  testing::AssertionResult result = testing::AssertionSuccess();
  found.for_each([&](auto entry, auto i, auto j) {
    const Element x = found(entry, i, j), y = expected(entry, i, j);
    if (result && x != y && !(std::abs(x - y) <= tolerance) && !(std::isnan(x.real()) && std::isnan(y.real())))
      result = testing::AssertionFailure() << "[" << entry << ", " << i << ", " << j << "] is " << x << ", not " << y;
  });
  return result;
}

inline Storage storage_of(const TensorView& view) {
  const auto address = reinterpret_cast<std::uintptr_t>(view.data) | 16;
  return {.type = view.type,
          .batch_stride = view.shape[0] > 1 ? view.strides[0] : 0,
          .row_stride = view.strides[1],
          .column_stride = view.strides[2],
          .alignment = static_cast<int>(address & -address),
          .interleave = {std::max(view.interleave.axis - 1, 0), view.interleave.group}};
}

inline epilogue::Graph bare_graph(int64_t m, int64_t columns) {
  epilogue::GraphBuilder builder;
  return builder.finish({{builder.accumulator({m, columns}), f32}});
}

class Preparing : public OnEachBackend {
 protected:
  void start(int64_t entries, int64_t m, int64_t n, int64_t k) {
    contraction = {.batch_count = entries, .m = m, .n = n, .k = k, .epilogue = bare_graph(m, n)};
    bindings = {};
  }

  // Small whole numbers unless others are given, with NaN in every gap.
  TensorView make(DataType type, const Extents& shape, Layout layout = along_k, std::vector<double> values = {}) {
    if (values.empty())
      for (int64_t i = 0; i < element_count(shape) * (is_complex(type) ? 2 : 1); ++i)
        values.push_back(static_cast<double>(dice.between(format_of(type).is_signed ? -7 : 0, 7)));
    if (layout != along_k && layout != across_k) {
      const Tensor tensor(type, shape, layout);
      write_values(values, tensor);
      return owned_.emplace_back(tensor.to(device()));
    }
    const int64_t offset = spacing == Spacing::odd ? 8 / std::gcd(8, bits_of(type)) : 0;
    const GuardedTensor& tensor = guarded.emplace_back(
        TensorView{nullptr, type, shape, spaced_strides(type, shape, layout, spacing, dice), device()}, offset, true);
    write_values(values, tensor.original());
    tensor.upload();
    return tensor.view();
  }

  Source& source(Which which) { return which == Which::a ? contraction.a : contraction.b; }
  Bindings::Operand& bound(Which which) { return which == Which::a ? bindings.a : bindings.b; }
  int64_t rows(Which which) const {
    return which == Which::b ? contraction.n : contraction.gather ? contraction.gather->rows : contraction.m;
  }
  int64_t entries(Which which) const {
    const std::optional<GroupTable>& groups = contraction.groups;
    return groups && (which == Which::a || !groups->divides_rows()) ? 1 : contraction.batch_count;
  }

  void set(Which which, const TensorView& view) {
    source(which).storage = storage_of(view), bound(which).data = view.data;
  }
  void set(Which which, DataType type, Layout layout = along_k, const std::vector<double>& values = {}) {
    set(which, make(type, {entries(which), rows(which), contraction.k}, layout, values));
  }

  void set_scales(Which which, DataType type, Block block, std::optional<DataType> zero_points = {}) {
    const Extents shape = {
        entries(which), divide_up(rows(which), block.rows),
        divide_up(contraction.k, block.columns) + (contraction.groups ? contraction.batch_count : 0)};
    std::vector<double> powers(element_count(shape));
    for (double& power : powers) power = dice.pick<double>({0.25, 0.5, 1, 2, 4});
    const TensorView scales = make(type, shape, across_k, powers);
    source(which).scales = {storage_of(scales), block.rows, block.columns};
    bound(which).scales = scales.data;
    if (!zero_points) return;
    const TensorView offsets = make(*zero_points, shape, across_k);
    source(which).zero_points = {storage_of(offsets), block.rows, block.columns};
    bound(which).zero_points = offsets.data;
  }

  void set_groups(Grouping kind, const std::vector<double>& ends, int64_t multiple = 1) {
    const TensorView table = make(s32, {1, std::ssize(ends), 1}, along_k, ends);
    contraction.groups = {kind, storage_of(table), multiple};
    bindings.groups = table.data;
  }

  // Some indices name no row.
  void set_gather(DataType type, int64_t stored_rows) {
    std::vector<double> indices(contraction.m);
    for (double& index : indices) index = static_cast<double>(dice.between(-2, stored_rows + 1));
    const TensorView vector = make(type, {1, contraction.m, 1}, along_k, indices);
    contraction.gather = {storage_of(vector), stored_rows};
    bindings.gather = vector.data;
  }

  void set_order(Which which, int64_t orders = 1) {
    std::vector<double> places;
    for (int64_t i = 0; i < orders * contraction.k; ++i) {
      places.push_back(static_cast<double>(i % contraction.k));
      std::swap(places[i], places[dice.between(i - i % contraction.k, i)]);
    }
    const TensorView order = make(s32, {orders, 1, contraction.k}, along_k, places);
    source(which).order = storage_of(order);
    bound(which).order = order.data;
  }

  Tensor set_sparse(Which which, DataType type) {
    Tensor pruned = prune(make(type, {contraction.batch_count, rows(which), contraction.k}));
    const Sparse& sparse = sparse_.emplace_back(compress(pruned));
    set(which, sparse.data);
    source(which).positions = storage_of(*sparse.positions);
    bound(which).positions = sparse.positions->data;
    return pruned;
  }

  // The array of addresses that Pieces has.
  void* const* pointers_to(const std::vector<TensorView>& views) {
    std::vector<void*> addresses;
    for (const TensorView& view : views) addresses.push_back(view.data);
    const TensorView array = owned_.emplace_back(DataType::u64, Extents{std::ssize(views)}, along_k, device());
    copy_bytes(static_cast<const void*>(addresses.data()), Device::host(), array.data, device(),
               sizeof(void*) * views.size());
    return static_cast<void* const*>(array.data);
  }

  Preparation prepared() const {
    const int capability = device().is_cuda() ? gpu_properties(0).compute_capability : 0;
    return {contraction, {device(), capability, sm_limit, true}};
  }
  Meaning given() const { return {contraction, bindings, device()}; }

  // Runs the copies in a workspace full of NaN, and checks that they stay within it.
  void run(const Preparation& preparation, const std::function<void(const Meaning&, const Bindings&)>& look) const {
    const auto plan = preparation.around(std::make_shared<Probe>(
        [&](const Bindings& left) { look(Meaning(preparation.contraction(), left, device()), left); }));
    GuardedTensor workspace(
        packed_view(nullptr, DataType::u8, {static_cast<int64_t>(plan->workspace_bytes())}, along_k, device()), 0,
        true);
    workspace.upload();
    plan->run(bindings, workspace.view().data, nullptr);
    workspace.download();
    EXPECT_EQ(workspace.stray_writes(), "");
  }

  void expect_same_a(const Preparation& preparation) const {
    run(preparation, [&](const Meaning& left, const Bindings& /*bindings*/) {
      EXPECT_TRUE(same(left.operand(Which::a), given().operand(Which::a)));
    });
  }

  void expect_same_sums(double tolerance = 0) const {
    const Preparation preparation = prepared();
    const Contraction& plain = preparation.contraction();
    for (const Source& operand : {plain.a, plain.b}) {
      EXPECT_FALSE(is_complex(operand.storage.type) || operand.order || operand.form.conjugated);
      EXPECT_TRUE(operand.form.structure == Structure::general || operand.form.structure == Structure::triangular);
    }
    EXPECT_FALSE(plain.adds_transpose);
    run(preparation, [&](const Meaning& left, const Bindings& passed) {
      Matrices sums = left.sums();
      if (plain.inputs.size() > contraction.inputs.size()) {  // Alpha is left to the graph.
        const Element alpha(passed.inputs[0].value, plain.inputs.size() > 1 ? passed.inputs[1].value : 0);
        for (std::size_t i = 0; i < sums.values.size(); i += plain.inputs.size()) {
          if (plain.inputs.size() == 1) sums.values[i] *= alpha;
          if (plain.inputs.size() == 1) continue;
          const Element product = alpha * Element(sums.values[i].real(), sums.values[i + 1].real());
          sums.values[i] = product.real(), sums.values[i + 1] = product.imag();
        }
      }
      EXPECT_TRUE(same(sums, given().sums(), tolerance));
    });
  }

  static std::size_t copies_of(const Preparation& preparation) {
    return preparation.around(std::make_shared<Probe>())->sources().size();
  }

  Contraction contraction;
  Bindings bindings;
  Dice dice{7};
  Spacing spacing = Spacing::odd;
  int sm_limit = 0;
  std::deque<GuardedTensor> guarded;

 private:
  std::deque<Tensor> owned_;
  std::deque<Sparse> sparse_;
};

}  // namespace stiletto::prepare
