#include "prepare/preparation.h"

#include <cmath>
#include <deque>
#include <functional>
#include <limits>
#include <numeric>

#include "epilogue/builder.h"
#include "numeric/rounding.cuh"
#include "prepare/meaning.h"
#include "quantize/job.h"
#include "runtime/stream.h"
#include "stiletto/operation.h"
#include "stiletto/sparse.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/guarded_tensor.h"
#include "support/tensors.h"

namespace stiletto::prepare {
namespace {

using enum DataType;
using std::int64_t;

constexpr Layout along_k = Layout::row_major, across_k = Layout::column_major;
constexpr double infinity = std::numeric_limits<double>::infinity(), nan = std::numeric_limits<double>::quiet_NaN();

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

testing::AssertionResult same(Matrices found, Matrices expected, double tolerance = 0) {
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

Storage storage_of(const TensorView& view) {
  const auto address = reinterpret_cast<std::uintptr_t>(view.data) | 16;
  return {.type = view.type,
          .batch_stride = view.shape[0] > 1 ? view.strides[0] : 0,
          .row_stride = view.strides[1],
          .column_stride = view.strides[2],
          .alignment = static_cast<int>(address & -address),
          .interleave = {std::max(view.interleave.axis - 1, 0), view.interleave.group}};
}

epilogue::Graph bare_graph(int64_t m, int64_t columns) {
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

void expect_aligned(const Storage& storage, bool lines_along_k) {
  EXPECT_EQ(storage.alignment, 16);
  EXPECT_EQ(lines_along_k ? storage.column_stride : storage.row_stride, 1);
  EXPECT_EQ((lines_along_k ? storage.row_stride : storage.column_stride) * bits_of(storage.type) % 128, 0);
  EXPECT_EQ(storage.batch_stride * bits_of(storage.type) % 128, 0);
}

TEST_P(Preparing, AligningKeepsTheElementsOfEveryWidth) {
  for (const DataType type : {b1, s4, e2m3, e4m3, bf16, f32, f64}) {
    for (const bool turns : {false, true}) {
      for (const Layout layout : {along_k, across_k}) {
        if (type != e4m3 && type != bf16 && turns != (layout == across_k)) continue;  // Each would take a kernel.
        SCOPED_TRACE(testing::Message() << name_of(type) << " " << name_of(layout) << " turns " << turns);
        const int64_t length = type == e4m3 ? 531 : 275, lines = type == e4m3 && turns ? 131 : 35;
        start(layout == along_k ? 2 : 1, layout == along_k ? lines : length, 1, layout == along_k ? length : lines);
        sm_limit = layout == along_k ? 0 : 2;
        set(Which::a, type, layout);
        Preparation preparation = prepared();
        preparation.align(Which::a, Part::elements, (layout == along_k) != turns);
        expect_aligned(preparation.contraction().a.storage, (layout == along_k) != turns);
        EXPECT_TRUE(preparation.rewrites(Which::a) && !preparation.rewrites(Which::b));
        expect_same_a(preparation);
      }
    }
  }
}

TEST_P(Preparing, AligningServesScalesZeroPointsAndPositions) {
  start(2, 21, 1, 100);
  set(Which::a, u4);
  set_scales(Which::a, f16, {2, 32}, u4);
  Preparation preparation = prepared();
  preparation.align(Which::a, Part::scales, true);
  preparation.align(Which::a, Part::zero_points, false);
  expect_aligned(preparation.contraction().a.scales->storage, true);
  expect_aligned(preparation.contraction().a.zero_points->storage, false);
  expect_same_a(preparation);

  start(2, 21, 1, 100);
  set_sparse(Which::a, f16);
  preparation = prepared();
  preparation.align(Which::a, Part::positions, true);
  preparation.align(Which::a, Part::elements, false);
  expect_aligned(*preparation.contraction().a.positions, true);
  expect_same_a(preparation);
}

TEST_P(Preparing, ARequestForWhatIsSoDoesNothing) {
  spacing = Spacing::padded;
  start(2, 9, 1, 20);
  set(Which::a, bf16, across_k);
  Preparation preparation = prepared();
  preparation.decode(Which::a, bf16);
  preparation.align(Which::a, Part::elements, false);
  preparation.align(Which::a, Part::scales, true);
  preparation.decompress(Which::a);
  preparation.gather_rows();
  EXPECT_TRUE(preparation.contraction() == contraction);
  EXPECT_EQ(preparation.microseconds(), 0);
  const auto product = std::make_shared<Probe>();
  EXPECT_EQ(preparation.around(product), product);
  EXPECT_EQ(preparation.around(product, "_more")->variant(), "probe_more");
}

TEST_P(Preparing, DecodingGivesTheValues) {
  struct Case {
    DataType codes, to;
    std::optional<DataType> scales = {}, zero_points = {};
    Block block = {1, 32};
  };
  const Case cases[] = {{s4, s8},
                        {s2, e4m3},
                        {b1, DataType::u8},
                        {e5m2, tf32},
                        {f32, f64},
                        {e2m1, bf16, ue8m0},
                        {e3m2, bf16, ue8m0, {}, {3, 20}},
                        {e2m1, f16, ue4m3, {}, {1, 16}},
                        {u4, f16, f32, u4},
                        {DataType::u8, f32, bf16, DataType::u8, {Block::whole, 8}},
                        {e4m3, f64, f16, {}, {8, Block::whole}}};
  for (const Case& tried : cases) {
    for (const bool is_tidy : {true, false}) {
      SCOPED_TRACE(testing::Message() << name_of(tried.codes) << " to " << name_of(tried.to) << " tidy " << is_tidy);
      spacing = is_tidy ? Spacing::padded : Spacing::odd;
      start(2, 35, 1, is_tidy ? 288 : 70);
      set(Which::a, tried.codes, is_tidy ? along_k : across_k);
      if (tried.scales) set_scales(Which::a, *tried.scales, tried.block, tried.zero_points);
      Preparation preparation = prepared();
      preparation.decode(Which::a, tried.to);
      const Source& decoded = preparation.contraction().a;
      EXPECT_EQ(decoded.storage.type, tried.to);
      EXPECT_EQ(decoded.scales.has_value(), tried.scales == f32);
      EXPECT_FALSE(decoded.zero_points);
      expect_aligned(decoded.storage, is_tidy || bits_of(tried.to) != 16);
      expect_same_a(preparation);
    }
  }
}

TEST_P(Preparing, ScaleBlocksStartAnewWithEachGroupAlongK) {
  for (const int64_t multiple : {1, 4, 16}) {
    start(5, 6, 1, 90);
    set_groups(Grouping::depth_ends, {13, 13, 7, 50, 1000}, multiple);
    set(Which::a, e4m3);
    set_scales(Which::a, f32, {1, 16});
    Preparation preparation = prepared();
    preparation.decode(Which::a, f32, true);
    EXPECT_FALSE(preparation.contraction().a.scales);
    expect_same_a(preparation);
  }
}

TEST_P(Preparing, GatheredRowsBringTheirScalesAndMissingOnesAreZero) {
  for (const DataType type : {bf16, u4, ue8m0}) {
    for (const int64_t stored_rows : {11, 0}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << " of " << stored_rows);
      start(1, 40, 1, 304);
      set_gather(type == bf16 ? s64 : s32, stored_rows);
      set(Which::a, type);
      if (type == u4) set_scales(Which::a, ue8m0, {4, 64}, u4);
      Preparation preparation = prepared();
      preparation.gather_rows();
      EXPECT_FALSE(preparation.contraction().gather);
      expect_same_a(preparation);
      preparation.decode(Which::a, type == bf16 ? f16 : bf16);
      expect_same_a(preparation);
    }
  }
}

TEST_P(Preparing, RequestsForOneOperandBecomeOneCopy) {
  spacing = Spacing::padded;
  start(1, 40, 1, 64);
  set_gather(s32, 20);
  set(Which::a, e4m3);
  Preparation preparation(contraction, {Device::cuda(), 90});
  const Preparation untouched = preparation;
  preparation.align(Which::a, Part::elements, false);
  preparation.gather_rows();
  preparation.decode(Which::a, f16);
  preparation.align(Which::a, Part::elements, false);
  EXPECT_EQ(copies_of(preparation), 1);
  EXPECT_EQ(preparation.around(std::make_shared<Probe>())->workspace_bytes(), 64 * 40 * 2);
  EXPECT_EQ(copies_of(untouched), 0);

  preparation = prepared();
  preparation.gather_rows();
  preparation.decode(Which::a, f16);
  expect_same_a(preparation);
}

TEST_P(Preparing, TheOtherOperandFollowsAnOrder) {
  for (const Which which : {Which::b, Which::a}) {
    const Which other = which == Which::a ? Which::b : Which::a;
    for (const int64_t depth : {int64_t{16}, Block::whole}) {
      start(2, 5, 6, 70);
      set(which, u4);
      set_scales(which, f16, {1, 32}, u4);
      set_order(which, depth == 16 ? 1 : 2);
      set(other, e4m3);
      set_scales(other, f32, {2, depth});
      EXPECT_FALSE(prepared().rewrites(which));
      EXPECT_EQ(prepared().contraction().a.scales.has_value(), which == Which::a || depth != 16);
      expect_same_sums();
      set_order(other);
      expect_same_sums();
    }
  }
}

TEST_P(Preparing, AStructuredOrComplexOperandFollowsAnOrderToo) {
  for (const auto& [type, structure] : {std::pair(bf16, Structure::triangular), {cf32, Structure::hermitian}}) {
    start(1, 9, 4, 9);
    set(Which::a, type);
    contraction.a.form = {structure, Triangle::upper, type == cf32};
    set(Which::b, s4);
    set_scales(Which::b, f16, {1, 4});
    set_order(Which::b);
    expect_same_sums();
  }
}

TEST_P(Preparing, EachGroupOfRowsMayHaveItsOwnOrder) {
  start(3, 20, 4, 33);
  set_groups(Grouping::row_ends, {5, 5, 17}, 2);
  set_gather(s32, 9);
  set(Which::a, bf16);
  set(Which::b, s4);
  set_order(Which::b, 3);
  EXPECT_EQ(prepared().contraction().a.storage.batch_stride, 0);
  expect_same_sums();
}

TEST_P(Preparing, ComplexProductsBecomeRealOnes) {
  const std::pair<DataType, DataType> pairs[] = {{cf32, cf32}, {cf64, cf64}, {cf16, cf16}, {f32, cf32}, {cbf16, s4}};
  for (const auto& [a, b] : pairs) {
    for (int conjugates = a == cf32 ? 0 : 3; conjugates < 4; ++conjugates) {
      for (const Layout layout : {along_k, across_k}) {
        SCOPED_TRACE(testing::Message() << name_of(a) << name_of(b) << conjugates << name_of(layout));
        spacing = layout == along_k ? Spacing::packed : Spacing::odd;
        start(2, 3, 34, 37);
        set(Which::a, a, layout);
        set(Which::b, b, layout);
        contraction.a.form.conjugated = (conjugates & 1) != 0;
        contraction.b.form.conjugated = (conjugates & 2) != 0;
        EXPECT_EQ(prepared().rewrites(Which::a), layout == across_k && is_complex(a));
        expect_same_sums();
      }
    }
  }
}

TEST_P(Preparing, GroupsAlongKStretchWithIt) {
  for (const auto& [type, math] :
       {std::pair(cf32, Math::standard), {f32, Math::three_tf32}, {cf32, Math::three_tf32}}) {
    start(4, 3, 5, 30);
    set_groups(Grouping::depth_ends, {5, -3, 17, 29}, 4);
    set(Which::a, type);
    set(Which::b, type);
    contraction.math = math;
    expect_same_sums();
  }
}

TEST_P(Preparing, TheOtherTriangleIsNeverUsed) {
  for (const DataType type : {bf16, cf32}) {
    const int64_t side = type == bf16 ? 40 : 35;
    for (const Structure structure :
         {Structure::symmetric, Structure::hermitian, Structure::triangular, Structure::unit_triangular}) {
      if (structure == Structure::hermitian && type == bf16) continue;
      for (const Which which : {Which::a, Which::b}) {
        SCOPED_TRACE(testing::Message() << name_of(type) << " structure " << static_cast<int>(structure));
        const Triangle triangle = which == Which::a ? Triangle::lower : Triangle::upper;
        std::vector<double> values;
        for (int64_t i = 0, parts = type == cf32 ? 2 : 1; i < side * side * parts; ++i) {
          const int64_t row = i / parts / side, column = i / parts % side;
          const bool is_unused = row == column ? structure == Structure::unit_triangular ||
                                                     (structure == Structure::hermitian && i % 2 != 0)
                                               : (row < column) == (triangle == Triangle::lower);
          values.push_back(is_unused ? nan : static_cast<double>(dice.between(-7, 7)));
        }
        start(1, which == Which::a ? side : 2, which == Which::a ? 2 : side, side);
        set(which, type, along_k, values);
        set(which == Which::a ? Which::b : Which::a, type);
        source(which).form = {structure, triangle, type == cf32};
        expect_same_sums();

        const Contraction plain = prepared().contraction();
        const Source& hinted = which == Which::a ? plain.a : plain.b;
        if (structure < Structure::triangular) continue;
        EXPECT_TRUE(hinted.form == (Form{Structure::triangular, triangle}));
        EXPECT_EQ(hinted.row_shift, type == cf32 && which == Which::b ? 1 : 0);
        EXPECT_EQ(hinted.depth_shift, type == cf32 ? 1 : 0);
      }
    }
  }
}

TEST_P(Preparing, AProductAndItsTransposeBecomeOne) {
  const std::pair<DataType, Structure> cases[] = {{bf16, Structure::symmetric}, {f64, Structure::symmetric},
                                                  {cf32, Structure::symmetric}, {cf16, Structure::hermitian},
                                                  {cf64, Structure::hermitian}, {s4, Structure::symmetric}};
  for (const auto& [type, structure] : cases) {
    for (const int64_t k : {32, 13}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << " over " << k);
      start(2, 9, 9, k);
      contraction.epilogue = bare_graph(9, is_complex(type) ? 18 : 9);
      contraction.sums = format_of(type).bits == 64 ? f64 : f32;
      set(Which::a, type);
      set(Which::b, make(type, {1, 9, k}));
      contraction.b.form.conjugated = structure == Structure::hermitian;
      contraction.adds_transpose = structure;
      bindings.alpha = 1 + 0x1p-12;  // A product with it needs more bits than the narrow types have.
      bindings.imaginary_alpha = is_complex(type) ? -3 : 0;
      expect_same_sums();
      if (type != bf16) continue;
      Preparation turned = prepared();
      turned.align(Which::a, Part::elements, false);
      run(turned, [&](const Meaning& left, const Bindings& /*passed*/) {
        EXPECT_EQ(left.sums()(1, 2, 3) * bindings.alpha, given().sums()(1, 2, 3));
      });
    }
  }
}

TEST_P(Preparing, ThreeTf32ProductsKeepSmallPartsAndInfinities) {
  start(1, 40, 7, 21);
  contraction.math = Math::three_tf32;
  const auto fractions = [&](int64_t count) {
    std::vector<double> values(count);
    for (double& value : values) value = std::ldexp(static_cast<double>(dice.between(1 << 23, (1 << 24) - 1)), -24);
    return values;
  };
  std::vector<double> a = fractions(40 * 21), b = fractions(7 * 21);
  a[0] = infinity, a[21] = nan, b[0] = 1, b[21] = -0x1p-149, b[2 * 21 + 1] = infinity;
  set(Which::a, f32, across_k, a);
  set(Which::b, f32, along_k, b);
  expect_same_sums(21 * 0x1p-21);

  const Preparation preparation = prepared();
  run(preparation, [&](const Meaning& left, const Bindings& /*passed*/) {
    Matrices of_a = left.operand(Which::a), of_b = left.operand(Which::b);
    for (int64_t l = 0; l < of_a.columns / 3 * 2; ++l) EXPECT_LT(std::abs(of_a(0, 5, l) * of_b(0, 5, l)), 0x1p-10) << l;
  });
}

TEST_P(Preparing, OperandsAndInputsMayLieInPieces) {
  spacing = Spacing::packed;
  start(2, 10, 6, 9);
  const auto entry = [&](DataType type, int64_t rows, int64_t columns) {
    return make(type, {1, rows, columns}, across_k);
  };
  const std::vector<TensorView> real = {entry(f16, 10, 9), entry(f16, 10, 9)}, imaginary = {real[1], entry(f16, 10, 9)};
  set(Which::a, real[0]);
  contraction.a.storage.type = cf16;
  contraction.a.storage.is_planar = contraction.a.storage.has_pointers = true;
  bindings.a.data = nullptr;
  bindings.a_pieces = {nullptr, pointers_to(real), pointers_to(imaginary)};
  set(Which::b, cf16);

  const TensorView c_real = make(f32, {2, 10, 6}), c_imaginary = make(f32, {2, 10, 6});
  const TensorView interleaved = make(s8, {2, 10, 12}, Layout::row_interleaved_4), bias = make(cf32, {1, 1, 6});
  contraction.epilogue.inputs = {{.rows = 10, .columns = 12}, {.rows = 10, .columns = 12}, {.rows = 1, .columns = 12}};
  contraction.inputs = {storage_of(c_real), storage_of(interleaved), storage_of(bias)};
  contraction.inputs[0].type = cf32, contraction.inputs[0].is_planar = true, contraction.inputs[2].row_stride = 0;
  bindings.inputs = {{c_real.data}, {interleaved.data}, {bias.data}};
  bindings.c_pieces.imaginary = c_imaginary.data;

  const auto values_of = [&](const TensorView& view) {
    return given().read(view.data, storage_of(view), view.shape[1], view.shape[2]);
  };
  Matrices a{2, 10, 9}, c = values_of(c_real), c_part = values_of(c_imaginary);
  std::vector<Matrices> parts = {values_of(real[0]), values_of(real[1]), values_of(imaginary[0]),
                                 values_of(imaginary[1])};
  a.for_each([&](auto e, auto i, auto l) { a(e, i, l) = {parts[e](0, i, l).real(), parts[2 + e](0, i, l).real()}; });
  c.for_each([&](auto e, auto i, auto j) { c(e, i, j).imag(c_part(e, i, j).real()); });
  const Preparation preparation = prepared();
  run(preparation, [&](const Meaning& left, const Bindings& passed) {
    const auto input = [&](int i, int64_t rows) {
      return left.read(passed.inputs[i].data, preparation.contraction().inputs[i], rows, 12);
    };
    EXPECT_TRUE(same(left.operand(Which::a), Meaning::as_pairs(a)));
    EXPECT_TRUE(same(input(0, 10), Meaning::as_pairs(c)));
    EXPECT_TRUE(same(input(1, 10), values_of(interleaved)));
    EXPECT_EQ(preparation.contraction().inputs[1].interleave.group, 1);
    EXPECT_TRUE(same(input(2, 1), Meaning::as_pairs(values_of(bias))));
    EXPECT_EQ(passed.inputs[2].data, bias.data);
  });
}

TEST_P(Preparing, AnOutputKeepsWhatTheEngineLeavesUnwritten) {
  enum class Case { whole, triangle, groups, interleaved, planar };
  for (const Case tried : {Case::whole, Case::triangle, Case::groups, Case::interleaved, Case::planar}) {
    SCOPED_TRACE(static_cast<int>(tried));
    constexpr int64_t side = 37;
    const bool is_real = tried == Case::interleaved;
    const int64_t columns = is_real ? side : 2 * side, entries = tried == Case::groups ? 1 : 2;
    spacing = tried == Case::planar ? Spacing::packed : Spacing::odd;
    start(2, side, side, 0);
    contraction.epilogue = bare_graph(side, columns);
    if (tried == Case::triangle) contraction.written = {Triangle::upper, 1};
    if (tried == Case::groups) set_groups(Grouping::row_ends, {3, 20});
    const TensorView imaginary = make(f32, {2, side, side}, across_k);
    const TensorView d = make(is_real                 ? s4
                              : tried == Case::planar ? f32
                                                      : cf32,
                              {entries, side, side}, is_real ? Layout::column_interleaved_16 : across_k);
    contraction.outputs = {storage_of(d)};
    bindings.outputs = {d.data};
    if (tried == Case::planar) contraction.outputs[0].type = cf32, contraction.outputs[0].is_planar = true;
    bindings.d_pieces.imaginary = imaginary.data;
    const auto output = [&] {
      Matrices values = given().read(d.data, storage_of(d), side, side);
      Matrices parts = given().read(imaginary.data, storage_of(imaginary), side, side);
      if (tried == Case::planar)
        values.for_each([&](auto e, auto i, auto j) { values(e, i, j).imag(parts(e, i, j).real()); });
      return is_real ? values : Meaning::as_pairs(values);
    };

    const int64_t stored_rows = tried == Case::groups ? 20 : side;
    const auto stored = [](int64_t i, int64_t j) { return static_cast<double>((3 * i + j) % 7); };
    Matrices expected = output();
    expected.for_each([&](auto e, auto i, auto j) {
      if (i < stored_rows && (tried != Case::triangle || j / 2 >= i)) expected(e, i, j) = stored(i, j);
    });
    const Preparation preparation = prepared();
    run(preparation, [&](const Meaning& /*left*/, const Bindings& passed) {
      const Storage& storage = preparation.contraction().outputs[0];
      ASSERT_EQ(storage.column_stride, 1);
      const Tensor rows(storage.type, {stored_rows, storage.row_stride});
      std::vector<double> values(stored_rows * storage.row_stride);
      for (int64_t i = 0; i < std::ssize(values); ++i)
        values[i] = stored(i / storage.row_stride, i % storage.row_stride);
      write_values(values, rows);
      for (int64_t e = 0; e < entries; ++e)
        copy_bytes(rows.view().data, Device::host(),
                   static_cast<std::byte*>(passed.outputs[0]) + bytes_of(storage.type, e * storage.batch_stride),
                   device(), byte_span(rows).size());
    });
    EXPECT_TRUE(same(output(), expected));
    guarded.back().download();
    EXPECT_EQ(guarded.back().stray_writes(), "");
  }
}

TEST_P(Preparing, ThreeRealProductsGiveAComplexOne) {
  for (const DataType type : {cf32, cf64}) {
    const bool adds_transpose = type == cf64;
    start(2, 19, 19, 11);
    const TensorView a = make(type, {2, 19, 11}, across_k), b = make(type, {1, 19, 11});
    const TensorView d = make(type, {2, 19, 19}, across_k);
    set(Which::a, a);
    set(Which::b, b);
    contraction.a.form.conjugated = true;
    if (adds_transpose) contraction.adds_transpose = Structure::symmetric;
    const auto output = [&] { return Meaning::as_pairs(given().read(d.data, storage_of(d), 19, 19)); };
    Matrices expected = output(), sums = given().sums();
    expected.for_each([&](auto e, auto i, auto j) {
      if (!adds_transpose || j / 2 <= i) expected(e, i, j) = sums(e, i, j) + 2.0 * expected(e, i, j);
    });

    const Operand operand = {type};
    GemmProblem problem = {19, 19, 11, 2, operand, operand, operand, operand};
    problem.math = Math::three_products;
    problem.a.form.conjugated = true;
    problem.adds_transpose = adds_transpose;
    if (adds_transpose) problem.d.form.structure = Structure::symmetric;
    const Operation operation(problem, {.backend = GetParam()});
    EXPECT_TRUE(operation.name().ends_with("_three_products")) << operation.name();
    operation.run({.a = OperandView(a).conjugated(), .b = b.transposed(), .c = d, .d = d, .beta = 2});
    EXPECT_TRUE(same(output(), expected)) << name_of(type);
  }
}

TEST_P(Preparing, CompressionIsUndoneByDecompression) {
  for (const DataType type : {bf16, s8, tf32, f32}) {
    for (const int64_t k : {1, 2, 67, 128}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << " over " << k);
      start(2, 5, 1, k);
      const Tensor pruned = set_sparse(Which::a, type);
      EXPECT_TRUE(same(given().operand(Which::a), given().read(pruned.view().data, storage_of(pruned), 5, k)));
      Preparation preparation = prepared();
      preparation.decompress(Which::a);
      EXPECT_FALSE(preparation.contraction().a.positions);
      expect_same_a(preparation);

      const Tensor on_host = pruned.to(Device::host());
      const Sparse sparse = compress(pruned);
      EXPECT_EQ(read_values(sparse.decompress().to(Device::host())), read_values(on_host));
      EXPECT_EQ(read_values(sparse.transposed().decompress().to(Device::host())),
                read_values(on_host.view().transposed()));
      expect_aligned(storage_of(sparse.data), true);
      expect_aligned(storage_of(*sparse.positions), false);
    }
  }
}

TEST_P(Preparing, TheSparseFormatIsVersionOne) {
  const auto on_device = [](DataType type, const std::vector<double>& row) {
    return tensor_of(type, {1, std::ssize(row)}, row).to(device());
  };
  const Tensor pruned = prune(on_device(f16, {1, -3, 2, 2, 5, 5, 5, 5, 0, 0, 0, 4, 0, 0, -9}));
  EXPECT_TRUE(holds(pruned, f16, {1, 15}, {0, -3, 2, 0, 5, 5, 0, 0, 0, 0, 0, 4, 0, 0, -9}));
  const Sparse halves = compress(pruned), singles = compress(on_device(tf32, {0, 7, 3, 0, -0.0}));
  EXPECT_TRUE(holds(halves.data, f16, {1, 8}, {-3, 2, 5, 5, 0, 4, 0, -9}));
  EXPECT_TRUE(holds(*halves.positions, DataType::u32, {1, 1}, {0x44448c49}));
  EXPECT_TRUE(holds(singles.data, tf32, {1, 3}, {7, 3, 0}));
  EXPECT_TRUE(holds(*singles.positions, DataType::u32, {1, 1}, {0x4444444e}));
  EXPECT_TRUE(holds(prune(on_device(s8, {127, -128, 3, -127})), s8, {1, 4}, {127, -128, 0, 0}));
}

TEST_P(Preparing, CompressionNamesTheFirstValueTooMany) {
  std::vector<double> values(2 * 300 * 70);
  for (const int i : {68, 69}) values[i] = 1;
  for (const int i : {40, 42, 43}) values[(300 + 7) * 70 + i] = nan;
  std::fill(values.begin() + (300 + 8) * 70, values.end(), 1);
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"2:4", "[1, 7, 43]", "columns 40 to 43", "prune"},
                         [&] { compress(make(bf16, {2, 300, 70}, across_k, values)); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"1:2", "[0, 0, 69]"},
                         [&] { compress(make(tf32, {2, 300, 70}, along_k, values)); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"f64", "8 to 32 bits"}, [&] { prune(make(f64, {1, 4, 4})); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"no matrix"}, [] { Sparse().decompress(); }));
}

TEST_P(Preparing, AFirstCallCanBeCaptured) {
  if (!device().is_cuda()) GTEST_SKIP() << "only a GPU has graphs";
  start(1, 50, 1, 50);
  set(Which::a, s2);
  Preparation preparation = prepared();
  preparation.decode(Which::a, f64);
  Bindings passed;
  const auto plan = preparation.around(std::make_shared<Probe>([&](const Bindings& left) { passed = left; }));
  const std::shared_ptr<void> workspace = allocate(device(), plan->workspace_bytes());
  const auto stream = make_stream(0);
  const CapturedGraph graph(0, stream.get(), [&] { plan->run(bindings, workspace.get(), stream.get()); });
  graph.replay(stream.get());
  synchronize(device(), stream.get());
  EXPECT_TRUE(same(Meaning(preparation.contraction(), passed, device()).operand(Which::a), given().operand(Which::a)));
}

RUN_ON_EACH_BACKEND(Preparing);

// Every code, less every zero point, times every scale.
TEST(DecodesExactly, IsTrueOnlyWhereNoValueIsRounded) {
  const auto values_of = [](std::optional<DataType> type, double otherwise) {
    std::vector<double> values;
    for (unsigned code = 0; type && code < 1U << bits_of(*type); ++code)
      values.push_back(decode(format_of(*type), code));
    return type ? values : std::vector{otherwise};
  };
  using Optional = std::optional<DataType>;
  for (const DataType codes : {b1, s2, s4, u4, s8, DataType::u8, e2m1, e3m2, e4m3, e5m2}) {
    for (const auto& [scales, zero_points] : {std::pair<Optional, Optional>(), {{}, u4}, {ue4m3, {}}}) {
      if (scales && bits_of(codes) > 4) continue;
      Source source = {{codes}};
      if (scales) source.scales = {{*scales}};
      if (zero_points) source.zero_points = {{*zero_points}};
      const std::vector<double> factors = values_of(scales, 1), offsets = values_of(zero_points, 0);
      for (const DataType type : {s8, DataType::u8, e4m3, f16, bf16, tf32}) {
        bool is_exact = true;
        for (const double code : values_of(codes, 0))
          for (std::size_t i = 0; is_exact && i < factors.size() * offsets.size(); ++i) {
            const double value = (code - offsets[i % offsets.size()]) * factors[i % factors.size()];
            const double stored = decode(format_of(type), encode(format_of(type), value));
            is_exact = stored == value || (std::isnan(stored) && std::isnan(value));
          }
        const bool bounds_are_tight = !zero_points || !format_of(codes).is_float();
        EXPECT_TRUE(decodes_exactly(source, type) ? is_exact : !is_exact || !bounds_are_tight)
            << name_of(codes) << " to " << name_of(type) << " is " << (is_exact ? "" : "not ") << "exact, with scales "
            << scales.has_value() << " and zero points " << zero_points.has_value();
      }
    }
  }
  EXPECT_TRUE(decodes_exactly({{e2m1}, Scales{{ue8m0}}}, bf16));
  EXPECT_FALSE(decodes_exactly({{e2m1}, Scales{{ue8m0}}}, f16));
  EXPECT_TRUE(decodes_exactly({{s4}, Scales{{f32}}}, s8));
  EXPECT_TRUE(decodes_exactly({{f16}}, tf32));
  EXPECT_FALSE(decodes_exactly({{f32}}, tf32));
}

TEST(PreparationKernels, CompileWithoutLocalMemoryAndHoldNoSizes) {
  SKIP_WITHOUT_NVRTC();
  const auto sources_for = [](int64_t m) {
    Contraction contraction = {.batch_count = 2, .m = m, .n = m, .k = m, .epilogue = bare_graph(m, 2 * m)};
    contraction.a = {.storage = {cf32, 0, m, 1, 8}};
    contraction.b = {.storage = {.type = cf32, .row_stride = 1, .column_stride = m, .is_planar = true}};
    contraction.groups = {Grouping::depth_ends, {s32, 0, 1}};
    Preparation preparation(contraction, {Device::cuda(), 90});
    preparation.align(Which::a, Part::elements, true);
    return preparation.around(std::make_shared<Probe>())->sources();
  };
  const std::vector<KernelSource> sources = sources_for(100), others = sources_for(333);
  ASSERT_EQ(sources.size(), 3);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    EXPECT_EQ(sources[i].text, others.at(i).text);
    const CompiledKernel kernel = compile(sources[i]);
    EXPECT_EQ(kernel.local_bytes, 0) << sources[i].text;
    EXPECT_LT(kernel.ptx.find("griddepcontrol.wait"), kernel.ptx.find("ld.global")) << sources[i].text;
    EXPECT_EQ(kernel.ptx.find("ld.global.nc"), std::string::npos) << sources[i].text;
  }
  EXPECT_FALSE(compile(quantization::sparse_kernel_source(80)).cubin.empty());
}

}  // namespace
}  // namespace stiletto::prepare
