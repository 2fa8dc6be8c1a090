// Groups, the wider types, sparse, complex and structured products, as far as their contractions.
#include <gtest/gtest.h>

#include <algorithm>
#include <complex>

#include "problem/calls.h"
#include "problem/counts.h"
#include "problem/inference.h"
#include "problem/lowering.h"
#include "support/errors.h"

namespace stiletto {
namespace {

using enum DataType;
using namespace std::complex_literals;

constexpr Status invalid = Status::invalid_argument, unsupported = Status::not_supported;

TensorView at(std::intptr_t region, DataType type, const Extents& shape, Layout layout = Layout::row_major) {
  return packed_view(address(region), type, shape, layout);
}

bool reads(const Contraction& contraction, const char* name) {
  return std::ranges::count(contraction.epilogue.inputs, name, &EpilogueInput::name) != 0;
}

LoweredCall lowered(const GemmArguments& arguments, const char* epilogue = "", const Stated& stated = {}) {
  return lower(infer_problem(arguments, epilogue, stated), arguments);
}

// 10 rows, taken from 6 tokens, go through 3 experts and then to 12 places.
GemmArguments expert_arguments() {
  return {.a = {at(1, e4m3, {6, 8}), at(2, f32, {6, 1}), Block::per_row()},
          .b = at(3, e4m3, {3, 8, 4}),
          .d = at(4, bf16, {12, 4}),
          .inputs = {{"bias", at(5, f32, {3, 1, 4})}, {"gate", at(6, f32, {10, 1})}},
          .extra_outputs = {at(7, f32, {3, 4}), at(8, f32, {12})},
          .groups = at(9, s32, {3}),
          .gather = at(10, s64, {10}),
          .scatter = at(11, s32, {10})};
}
constexpr const char* expert_epilogue = "h = (acc + bias) * gate; return h, sum(h, axis=-2), amax(h, axis=-1)";

TEST(Groups, WhatHasRowsIsSharedAndTheRestIsForEachGroup) {
  const GemmArguments arguments = expert_arguments();
  const auto [contraction, bindings] = lowered(arguments, expert_epilogue, {.group_multiple = 2, .expected_rows = 5});
  EXPECT_EQ(contraction.m, 10);
  EXPECT_EQ(contraction.batch_count, 3);
  const Storage indices{s32, 0, 1, 1};
  EXPECT_EQ(contraction.groups, (GroupTable{Grouping::row_ends, indices, 2, 5, RowMap{indices, 12}}));
  EXPECT_EQ(contraction.gather, (RowMap{{s64, 0, 1, 1}, 6}));
  EXPECT_EQ(contraction.a, (Source{{e4m3, 0, 8, 1}, Scales{{f32, 0, 1, 6}, 1, Block::whole}}));
  EXPECT_EQ(contraction.b.storage.batch_stride, 32);
  EXPECT_EQ(contraction.outputs, (std::vector<Storage>{{bf16, 0, 4, 1}, {f32, 4, 4, 1}, {f32, 0, 1, 1}}));
  EXPECT_EQ(bindings.a.scales, arguments.a.scales->data);
  EXPECT_EQ(bindings.groups, arguments.groups->data);
  EXPECT_EQ(bindings.gather, arguments.gather->data);
  EXPECT_EQ(bindings.scatter, arguments.scatter->data);
}

TEST(Groups, ASingleRowIsStillToldFromAResultForEachGroup) {
  const std::vector<OutputDescription> outputs = outputs_of({.m = 1,
                                                             .n = 4,
                                                             .k = 8,
                                                             .batch_count = 3,
                                                             .epilogue = "acc, sum(acc, axis=-2, keepdims=True)",
                                                             .groups = Groups{.scatter = RowIndices{7}}});
  EXPECT_TRUE(!outputs[0].has_batch_axis && outputs[0].rows == 7 && outputs[0].batch_stride == 0);
  EXPECT_TRUE(outputs[1].has_batch_axis && outputs[1].rows == 1 && outputs[1].batch_stride == 4);
}

TEST(Groups, EachKindHasItsShapes) {
  const auto strides = [](Grouping kind) {
    const Contraction lowered = lower({.m = 5, .n = 6, .k = 7, .batch_count = 2, .groups = Groups{kind}});
    return Extents{lowered.a.storage.batch_stride, lowered.b.storage.batch_stride, lowered.outputs[0].batch_stride};
  };
  EXPECT_EQ(strides(Grouping::row_ends), (Extents{0, 42, 0}));
  EXPECT_EQ(strides(Grouping::row_labels), (Extents{0, 42, 0}));
  EXPECT_EQ(strides(Grouping::row_counts), (Extents{35, 42, 30}));
  EXPECT_EQ(strides(Grouping::depth_ends), (Extents{0, 0, 30}));
}

TEST(Groups, ScalesAlongKHaveRoomForEachGroupsLastBlock) {
  const auto count = [](std::int64_t k, std::int64_t groups, std::int64_t multiple, std::int64_t depth) {
    const Contraction lowered = lower({.m = 2,
                                       .n = 1,
                                       .k = k,
                                       .batch_count = groups,
                                       .a = {e4m3, Layout::row_major, BlockScales{{1, depth}}},
                                       .groups = Groups{.kind = Grouping::depth_ends, .multiple = multiple}});
    return lowered.a.scales->storage.row_stride;
  };
  for (const std::int64_t k : {0, 1, 3, 127, 128, 1000})
    for (const std::int64_t groups : {1, 4, 200}) {
      EXPECT_EQ(count(k, groups, 1, 128), (k + groups * 127) / 128);
      EXPECT_EQ(count(k, groups, 256, 128), (k + 127) / 128);
    }
  EXPECT_EQ(count(1000, 4, 1, Block::whole - 1), 4);
}

TEST(Groups, EachFaultOfTheArgumentsIsNamed) {
  const GemmProblem problem = infer_problem(expert_arguments(), expert_epilogue);
  const std::pair<void (*)(GemmArguments&), const char*> faults[] = {
      {[](GemmArguments& x) { x.groups.reset(); }, "groups is missing"},
      {[](GemmArguments& x) { x.groups->shape = {4}; }, "groups has shape [4]"},
      {[](GemmArguments& x) { x.gather->type = s32; }, "gather has type s32"},
      {[](GemmArguments& x) { x.scatter->data = x.d.data; }, "d overlaps scatter"},
      {[](GemmArguments& x) { x.d = at(4, bf16, {3, 12, 4}); }, "all groups share it"},
      {[](GemmArguments& x) { x.inputs["gate"] = at(6, f32, {3, 10, 1}); }, "all groups share it"},
      {[](GemmArguments& x) { x.extra_outputs[0] = at(7, f32, {4}); }, "give it a batch axis of 3"},
  };
  for (const auto& [spoil, phrase] : faults) {
    GemmArguments arguments = expert_arguments();
    spoil(arguments);
    EXPECT_TRUE(fails_with(invalid, {phrase}, [&] { lower(problem, arguments); }));
  }
}

TEST(Groups, DMayBeCUnlessItsRowsAreScattered) {
  GemmArguments arguments{.a = at(1, f32, {5, 8}),
                          .b = at(2, f32, {3, 8, 4}),
                          .c = at(3, f32, {5, 4}),
                          .d = at(3, f32, {5, 4}),
                          .beta = 1,
                          .groups = at(4, s32, {3})};
  EXPECT_NO_THROW(lowered(arguments));
  arguments.scatter = at(5, s32, {5});
  EXPECT_TRUE(fails_with(invalid, {"d overlaps c"}, [&] { lowered(arguments); }));
  arguments.groups.reset();
  EXPECT_TRUE(fails_with(invalid, {"groups is missing"}, [&] { lowered(arguments); }));
}

TEST(Types, DecideTheSumsAndThePrecision) {
  const auto types_of = [](const Operand& a, DataType b, DataType d, Math math = Math::standard) {
    const Contraction lowered = lower({.m = 2, .n = 3, .k = 64, .a = a, .b = {b}, .d = {d}, .math = math});
    return std::pair(lowered.sums, lowered.epilogue.precision);
  };
  EXPECT_EQ(types_of({bf16}, s4, bf16), std::pair(f32, f32));
  EXPECT_EQ(types_of({f16}, f16, f16, Math::f16_sums), std::pair(f16, f32));
  EXPECT_EQ(types_of({f64}, f32, f32), std::pair(f64, f64));
  EXPECT_EQ(types_of({u8}, s4, s8), std::pair(s32, f32));
  EXPECT_EQ(types_of({b1}, b1, s32, Math::xor_count), std::pair(s32, f64));
  EXPECT_EQ(types_of({s8, Layout::row_major, BlockScales{Block::per_row(), Layout::row_major, bf16}}, s8, f16),
            std::pair(s32, f32));
  EXPECT_EQ(types_of({s8, Layout::row_major, BlockScales{{1, 32}}}, s8, f16), std::pair(f32, f32));
}

TEST(Factors, AnF64GraphIsBareUntilAlphaIsNotOne) {
  GemmArguments arguments{.a = at(1, f64, {2, 3}), .b = at(2, f64, {3, 4}), .d = at(3, f64, {2, 4})};
  EXPECT_EQ(lowered(arguments).contraction.epilogue.nodes.size(), 1U);
  EXPECT_EQ(lowered(arguments).contraction, lower(infer_problem(arguments)));
  arguments.alpha = 1e300;
  EXPECT_EQ(lowered(arguments).bindings.inputs.at(0).value, 1e300);
  arguments.alpha = 1i;
  EXPECT_TRUE(fails_with(invalid, {"alpha is 0+1i, but the product is real"}, [&] { lowered(arguments); }));
}

TEST(Factors, OnlyComplexOnesTakeThePairsApart) {
  GemmArguments arguments{.a = at(1, cf32, {2, 3}),
                          .b = at(2, cf32, {3, 4}),
                          .c = at(3, cf32, {2, 4}),
                          .d = at(4, cf32, {2, 4}),
                          .alpha = 2,
                          .beta = 3};
  const auto takes = [&] {
    return std::ranges::count_if(lowered(arguments).contraction.epilogue.nodes, [](const epilogue::Node& node) {
      return std::holds_alternative<epilogue::Take>(node);
    });
  };
  EXPECT_EQ(takes(), 0);
  arguments.beta = 3i;
  EXPECT_EQ(takes(), 4);
  const Contraction contraction = lowered(arguments).contraction;
  EXPECT_TRUE(reads(contraction, "gemm.beta.imag") && !reads(contraction, "gemm.alpha.imag"));
  EXPECT_EQ(contraction.outputs.at(0), (Storage{cf32, 0, 4, 1}));
}

TEST(Sparse, BIsTransposedWithAllItsParts) {
  GemmArguments arguments{
      .a = at(1, f16, {2, 70}), .b = at(2, f16, {36, 5}, Layout::column_major), .d = at(3, f16, {2, 5})};
  arguments.b.positions = at(4, u32, {3, 5});
  arguments.b.order = at(5, s32, {70, 1});
  const auto [contraction, bindings] = lowered(arguments);
  EXPECT_EQ(contraction.k, 70);
  EXPECT_EQ(contraction.b.storage, (Storage{f16, 0, 36, 1}));
  EXPECT_EQ(contraction.b.positions, (Storage{u32, 0, 1, 5}));
  EXPECT_EQ(contraction.b.order->column_stride, 1);
  EXPECT_TRUE(bindings.b.positions == address(4) && bindings.b.order == address(5));

  const Source packed = lower(infer_problem(arguments)).b;
  EXPECT_TRUE(packed.storage.row_stride == 40 && packed.positions->column_stride == 8);
  std::swap(arguments.a, arguments.b);
  arguments = {arguments.a.transposed(), arguments.b.transposed(), {}, arguments.d.transposed()};
  EXPECT_EQ(lowered(arguments).contraction.a, contraction.b);
}

TEST(Structure, FormsFollowTheTransposeAndLoseWhatRealNumbersIgnore) {
  GemmProblem problem{.m = 4,
                      .n = 4,
                      .k = 4,
                      .a = {cf32},
                      .b = {.type = cf32, .form = {Structure::hermitian, Triangle::lower, true}},
                      .d = {.type = cf32, .form = {Structure::hermitian, Triangle::upper}},
                      .adds_transpose = true};
  const Contraction complex = lower(problem);
  EXPECT_EQ(complex.b.form, (Form{Structure::hermitian, Triangle::upper, true}));
  EXPECT_EQ(complex.written, (WrittenTriangle{Triangle::upper, 1}));
  EXPECT_EQ(complex.adds_transpose, Structure::hermitian);
  EXPECT_FALSE(reads(complex, "gemm.alpha"));
  problem.a.type = problem.b.type = problem.d.type = f32;
  const Contraction real = lower(problem);
  EXPECT_EQ(real.b.form, (Form{Structure::symmetric, Triangle::upper}));
  EXPECT_EQ(real.written, (WrittenTriangle{Triangle::upper, 0}));
  EXPECT_EQ(real.adds_transpose, Structure::symmetric);
}

TEST(Pieces, PlanarPartsAreCheckedEachByItself) {
  GemmArguments arguments{.a = at(1, cf32, {2, 3}),
                          .b = at(2, cf32, {3, 4}),
                          .c = at(3, cf32, {2, 4}),
                          .d = at(3, cf32, {2, 4}),
                          .beta = 1};
  arguments.c_pieces = arguments.d_pieces = {address(3, 32)};
  arguments.a.pieces = {address(4, 4)};
  const auto [contraction, bindings] = lowered(arguments);
  EXPECT_EQ(contraction.a.storage, (Storage{cf32, 0, 3, 1, 4, true}));
  EXPECT_EQ(bindings.c_pieces.imaginary, address(3, 32));
  arguments.a.pieces = {address(3, 60)};
  EXPECT_TRUE(fails_with(invalid, {"d overlaps a"}, [&] { lowered(arguments); }));
  arguments.d_pieces = {address(3, 28)};
  EXPECT_TRUE(fails_with(invalid, {"d overlaps d"}, [&] { lowered(arguments); }));
}

TEST(Pieces, AnArrayOfAddressesReplacesTheDataAndTheBatchStride) {
  GemmArguments arguments{.a = TensorView{nullptr, f16, {5, 2, 3}, {0, 3, 1}},
                          .b = at(2, f16, {3, 4}),
                          .d = TensorView{nullptr, f16, {5, 2, 4}, {0, 4, 1}}};
  arguments.a.pieces.entries = static_cast<void**>(address(1));
  arguments.d_pieces.entries = static_cast<void**>(address(3));
  EXPECT_EQ(lowered(arguments).contraction.outputs.at(0), (Storage{f16, 0, 4, 1, 2, false, true}));
  arguments.a.data.shape[0] = 1;
  EXPECT_TRUE(fails_with(invalid, {"give it a batch axis of 5"}, [&] { lowered(arguments); }));
}

TEST(Pieces, ThoseOfAnEmptyMatrixMayBeNull) {
  const GemmProblem problem{
      .m = 2, .n = 3, .a = {.type = cf32, .is_planar = true}, .b = {.type = cf32, .has_pointers = true}, .d = {cf32}};
  const GemmArguments arguments{
      .a = packed_view(nullptr, cf32, {2, 0}), .b = packed_view(nullptr, cf32, {0, 3}), .d = at(1, cf32, {2, 3})};
  EXPECT_EQ(lower(problem, arguments).contraction, lower(problem));
}

TEST(Layouts, EveryInterleavedOneIsPackedAsTensorsAre) {
  for (int index = 0; index < static_cast<int>(Layout::nchw); ++index) {
    const auto layout = static_cast<Layout>(index);
    const GemmProblem problem{70, 9, 33, 2, {s8, layout}, {s8, layout}, Operand{s32, layout}, {s32, layout}};
    const GemmArguments arguments = packed_arguments(problem);
    EXPECT_EQ(infer_problem(arguments), problem) << name_of(layout);
    const Contraction contraction = lower(problem, arguments).contraction;
    EXPECT_EQ(contraction, lower(problem)) << name_of(layout);
    const Interleave a = contraction.a.storage.interleave, b = contraction.b.storage.interleave;
    EXPECT_TRUE(a.group == 1 || (a.axis == arguments.a.data.interleave.axis - 1 && b.axis == 1 - a.axis));
  }
}

TEST(Combinations, ThoseWithoutAMeaningAreRefused) {
  struct Fault {
    void (*spoil)(GemmProblem&);
    Status status;
    const char* phrase;
  };
  const Fault faults[] = {
      {[](GemmProblem& p) { p = {.a = {cf32}, .math = Math::three_products}; }, invalid, "for two complex operands"},
      {[](GemmProblem& p) { p.math = Math::f16_sums; }, invalid, "math is f16_sums, which is for f16 operands"},
      {[](GemmProblem& p) { p.math = static_cast<Math>(9); }, invalid, "not a value of stiletto::Math"},
      {[](GemmProblem& p) { p.a.form.structure = Structure::triangular; }, invalid, "a is triangular, but 4 x 8"},
      {[](GemmProblem& p) { p.adds_transpose = true; }, invalid, "but d is general"},
      {[](GemmProblem& p) { p.d.form.conjugated = true; }, invalid, "d is conjugated"},
      {[](GemmProblem& p) { p.a.is_sparse = p.b.is_sparse = true; }, unsupported, "both sparse"},
      {[](GemmProblem& p) { p.a = {.type = s8, .scales = BlockScales{}, .zero_point_type = s8, .is_sparse = true}; },
       unsupported, "a is sparse and has zero points"},
      {[](GemmProblem& p) { p.b.is_planar = true; }, invalid, "b has imaginary parts, but type f32"},
      {[](GemmProblem& p) { p.d.is_sparse = true; }, unsupported, "d is sparse"},
      {[](GemmProblem& p) { p.groups = Groups{.type = u8}; }, unsupported, "groups has type u8"},
      {[](GemmProblem& p) { p.groups = Groups{.multiple = 0}; }, invalid, "multiple is 0"},
      {[](GemmProblem& p) { p.groups = Groups{.kind = Grouping::row_counts, .gather = RowIndices{}}; }, invalid,
       "gather is given"},
      {[](GemmProblem& p) { p = {.m = 1L << 31, .groups = Groups{}}; }, invalid, "with groups it must be"},
      {[](GemmProblem& p) { p = {.a = {.has_pointers = true}, .groups = Groups{}}; }, invalid, "the groups share it"},
      {[](GemmProblem& p) { p = {.d = {.form = {Structure::symmetric}}, .groups = Groups{}}; }, unsupported,
       "d is structured"},
      {[](GemmProblem& p) { p = {.b = {.is_reordered = true}, .groups = Groups{Grouping::depth_ends}}; }, unsupported,
       "b is reordered"},
      {[](GemmProblem& p) { p = {.epilogue = "row()", .has_product = false, .groups = Groups{}}; }, invalid,
       "no product"},
  };
  for (const auto& [spoil, status, phrase] : faults) {
    GemmProblem problem{.m = 4, .n = 4, .k = 8};
    spoil(problem);
    EXPECT_TRUE(fails_with(status, {phrase}, [&] { lower(problem); }));
  }
}

TEST(Counts, FollowGroupsTrianglesAndComplexNumbers) {
  GemmProblem problem{.m = 6, .n = 6, .k = 10, .batch_count = 3, .groups = Groups{}};
  EXPECT_EQ(flop_count(problem), 2 * 36 * 11);
  EXPECT_EQ(byte_count(problem, 0), 4 * (60 + 3 * 60 + 36 + 3));
  problem.groups->kind = Grouping::depth_ends;
  EXPECT_EQ(flop_count(problem), 2 * 36 * 13);
  problem.groups = {.kind = Grouping::row_counts, .expected_rows = 2};
  EXPECT_EQ(flop_count(problem), 3 * 2 * 12 * 11);
  problem = {.m = 6,
             .n = 6,
             .k = 10,
             .a = {cf32},
             .b = {cf32},
             .d = {.type = cf32, .form = {Structure::hermitian}},
             .adds_transpose = true};
  EXPECT_EQ(flop_count(problem), 6 * 7 * 21 * 4);
  EXPECT_EQ(byte_count(problem, 0), 8 * (60 + 60 + 21));
  problem = {.m = 5, .n = 6, .k = 5, .a = {.form = {Structure::triangular}}};
  EXPECT_EQ(flop_count(problem), 5 * 6 * 6);
  EXPECT_EQ(byte_count(problem, 0), 4 * (15 + 30 + 30));
}

}  // namespace
}  // namespace stiletto
