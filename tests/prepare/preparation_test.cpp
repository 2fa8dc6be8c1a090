// Products that a preparation turns into plain ones, and its kernels.
#include "prepare/preparation.h"

#include "prepare/preparing.h"
#include "quantize/job.h"
#include "runtime/stream.h"
#include "stiletto/operation.h"

namespace stiletto::prepare {
namespace {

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

TEST_P(Preparing, PartsOfThreeTf32ProductsAreNotSplitAgain) {
  spacing = Spacing::packed;
  start(1, 4, 4, 12);
  contraction.math = Math::three_tf32;
  set(Which::a, tf32);
  set(Which::b, tf32);
  const Preparation preparation = prepared();
  EXPECT_EQ(preparation.contraction().k, 12);
  EXPECT_EQ(preparation.contraction().math, Math::three_tf32);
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
