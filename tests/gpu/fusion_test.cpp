#include "gpu/fusion.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "gpu/problems.h"

namespace stiletto::gpu {
namespace {

GemmProblem problem_with(const std::string& epilogue, std::vector<EpilogueInput> inputs = {}) {
  GemmProblem problem = dense(DataType::bf16, 4096, 6144, 4096);
  problem.epilogue = epilogue;
  problem.inputs = std::move(inputs);
  return problem;
}

Fusion fusion_of(const GemmProblem& problem) {
  auto fused = fuse(pass_of(lower(problem)));
  if (const auto* reason = std::get_if<std::string>(&fused)) ADD_FAILURE() << problem.epilogue << ": " << *reason;
  return std::get<Fusion>(fused);
}

bool is_fused(const GemmProblem& problem) { return std::holds_alternative<Fusion>(fuse(pass_of(lower(problem)))); }

TEST(Fusion, AGateHalvesTheKernelsColumns) {
  const Fusion fusion = fusion_of(problem_with("gate, up = halves(acc); return silu(gate) * up, acc"));
  EXPECT_TRUE(fusion.is_gated && fusion.can_swap && fusion.is_uncut());
  EXPECT_EQ(fusion.columns, 3072);
  std::vector<std::int64_t> firsts;
  for (const Sink& sink : fusion.sections.front().sinks) firsts.push_back(sink.first);
  EXPECT_EQ(firsts, (std::vector<std::int64_t>{0, 0, 3072})) << "the whole `acc` is stored in two pieces";
}

TEST(Fusion, CutsBecomeSections) {
  const Fusion fusion = fusion_of(problem_with("q, k, v = split(acc, 4096, 1024, 1024); return q, v, acc[:, 512:]"));
  std::vector<std::array<std::int64_t, 3>> sections;
  for (const Section& section : fusion.sections)
    sections.push_back({section.first, section.end, std::ssize(section.sinks)});
  EXPECT_EQ(sections, (decltype(sections){{0, 512, 1}, {512, 4096, 2}, {4096, 5120, 1}, {5120, 6144, 2}}));
  EXPECT_EQ(fusion.column_divisor, 512);
}

TEST(Fusion, AChunkHoldsWholeBlocksAndHeads) {
  for (const auto& [text, multiple] : {std::pair("quantize(acc, e4m3, block=(1, 32))", 32),
                                       {"a, b = pairs(acc); quantize(a * b, e4m3, block=(1, 128))", 256},
                                       {"a, b = halves(acc, block=64); join_halves(b, a, block=64)", 64}}) {
    const Fusion fusion = fusion_of(problem_with(text));
    EXPECT_EQ(fusion.column_multiple, multiple) << text;
    EXPECT_FALSE(fusion.can_swap) << text;
  }
}

TEST(Fusion, ReductionsOfWholeAxesLeaveAResultForEachChunk) {
  const Fusion fusion = fusion_of(problem_with("return acc, rsqrt(sum(acc, axis=-1)), max(acc, axis=-2), amax(acc)"));
  Arena arena;
  const std::optional<Pass> rest = finish_reductions(fusion, {16, 64}, arena).rest;
  ASSERT_TRUE(rest.has_value());
  std::vector<epilogue::Shape> shapes;
  for (const EpilogueInput& input : rest->graph.inputs) shapes.push_back({input.rows, input.columns});
  EXPECT_EQ(shapes, (decltype(shapes){{4096, 96}, {256, 6144}, {1, 256 * 96}}));
  EXPECT_EQ(rest->outputs.size(), 3);
}

TEST(Fusion, WhatNeedsOtherTilesIsLeftUnfused) {
  for (const char* text : {"acc / sum(acc, axis=-1)", "quantize(acc, e4m3, block=(128, 128))",
                           "acc[:, :1024] * acc[:, 1024:2048]", "split(acc, 100, 6044)"}) {
    EXPECT_FALSE(is_fused(problem_with(text))) << text;
    for (const auto& plan : plan_for_h100(problem_with(text)).plans) EXPECT_TRUE(plan->variant().ends_with("_unfused"));
  }
}

TEST(Fusion, BlocksThatEndInDifferentColumnsAreLeftUnfused) {
  for (const auto& [text, fuses] :
       {std::pair("sum(acc, axis=-1, block=32) + sum(column(6144), axis=-1, block=32)", true),
        {"sum(acc, axis=-1, block=32) + sum(column(6130), axis=-1, block=32)", false},
        {"spread(sum(acc, axis=-1, block=32), (4096, 6130), (1, 32))", false},
        {"spread(sum(concatenate(acc[:, :20], acc[:, 20:32]), axis=-1, block=32), (4096, 20), (1, 32))", false}})
    EXPECT_EQ(is_fused(problem_with(text)), fuses) << text;
}

TEST(Fusion, AMatrixOfOneRowServesEveryRow) {
  const Fusion fusion =
      fusion_of(problem_with("acc + x", {{"x", DataType::f16, InputShape::full, Layout::row_major, 1}}));
  const auto type = [](const Argument& argument) { return argument.stored.storage.type; };
  const auto x = std::ranges::find(fusion.arguments, DataType::f16, type);
  ASSERT_NE(x, fusion.arguments.end());
  EXPECT_EQ(x->stored.storage.row_stride, 0);
}

TEST(Fusion, AReductionThatIsCutAwayWritesOnlyToTheWorkspace) {
  const Fusion fusion =
      fusion_of(problem_with("concatenate(acc, spread(sum(acc, axis=-1), acc, (1, None)))[:, :6144]"));
  Arena arena;
  const Finishing finishing = finish_reductions(fusion, {16, 64}, arena);
  EXPECT_FALSE(finishing.rest.has_value());
  const Sink& sink = fusion.sections.front().sinks.front();
  ASSERT_EQ(sink.kind, Sink::Kind::partial);
  EXPECT_EQ(finishing.arguments[sink.argument].stored.place.kind, Place::Kind::workspace);
}

TEST(Fusion, NoTileWritesWhatAnotherMayReadOfC) {
  for (const auto& [text, fuses] : {std::pair("concatenate(acc[:, 1024:], acc[:, :1024])", false),
                                    {"a, b = halves(acc); join_halves(b * a, a)", true}}) {
    GemmProblem problem = problem_with(text);
    EXPECT_TRUE(is_fused(problem)) << text;
    problem.c = problem.d;
    EXPECT_EQ(is_fused(problem), fuses) << text;
    problem.c = problem.d = {DataType::f64};
    EXPECT_FALSE(is_fused(problem)) << text;
  }
}

}  // namespace
}  // namespace stiletto::gpu
